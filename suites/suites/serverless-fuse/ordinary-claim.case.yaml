description: a claim that is not a dataset's stays a claim
needs: [feature/preserve]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - name: alone
    runtime: jindo
    sidecars: 0
    containers: [{name: app, image: app, volumeMounts: [{name: disk, mountPath: /disk}]}]
    volumes: [{name: disk, persistentVolumeClaim: {claimName: disk}}]
  - name: beside-a-dataset
    runtime: alluxio
    sidecars: 1
    containers:
      - {name: app, image: app, volumeMounts: [{name: disk, mountPath: /disk}, {name: input, mountPath: /data}]}
    volumes:
      - {name: disk, persistentVolumeClaim: {claimName: disk}}
      - {name: input, persistentVolumeClaim: {claimName: data}}
steps:
  - create:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: disk}
      spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - use: parts/served.steps.yaml
    with: ${{ row }}
  - name: claim-kept
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      object.spec.volumes.filter(v, has(v.persistentVolumeClaim)) == [row.volumes[0]]
      && object.spec.containers.filter(c, c.name == "app")[0].volumeMounts[0] == row.containers[0].volumeMounts[0]
      && object.spec.?initContainers.orValue([]).size() + object.spec.containers.size() == 1 + row.sidecars
