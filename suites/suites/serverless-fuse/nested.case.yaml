description: a dataset that a FUSE container mounts gets one sidecar, ahead of that container
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: [feature/nested]
rows:
  - {name: through-the-sidecar}
  - name: also-by-the-app
    containers:
      - {name: app, image: app, volumeMounts: [{name: input, mountPath: /data}, {name: raw, mountPath: /raw}]}
    volumes:
      - {name: input, persistentVolumeClaim: {claimName: data}}
      - {name: raw, persistentVolumeClaim: {claimName: base}}
steps:
  - use: parts/served.steps.yaml
    with: {dataset: base}
  - use: parts/dataset.steps.yaml
    with:
      fuseMounts: [{name: lower, mountPath: /lower}]
      fuseVolumes: [{name: lower, persistentVolumeClaim: {claimName: base}}]
  - use: parts/served.steps.yaml
    with: {dataset: control}
  - name: inner-first
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, c.image)
        == ["localhost/fuse:base", "localhost/fuse:data", "app"]
      && object.spec.volumes.filter(v, has(v.persistentVolumeClaim)) == []
