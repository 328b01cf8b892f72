description: what the user named like the injected parts is kept, and the sidecar still works
needs: [feature/preserve]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - name: volumes
    containers:
      - name: app
        image: app
        volumeMounts: [{name: input, mountPath: /data}, {name: alluxio-fuse-mount, mountPath: /a}, {name: alluxio-fuse-mount-0, mountPath: /b}]
    volumes:
      - {name: input, persistentVolumeClaim: {claimName: data}}
      - {name: alluxio-fuse-mount, emptyDir: {}}
      - {name: alluxio-fuse-mount-0, emptyDir: {}}
      - {name: check-mount, emptyDir: {}}
      - {name: check-fluid-mount-ready, emptyDir: {}}
  - {name: container, containers: [{name: fluid-fuse, image: app, volumeMounts: [{name: input, mountPath: /data}]}]}
  - {name: container-0, containers: [{name: fluid-fuse-0, image: app, volumeMounts: [{name: input, mountPath: /data}]}]}
  - {name: container-1, containers: [{name: fluid-fuse-1, image: app, volumeMounts: [{name: input, mountPath: /data}]}]}
steps:
  - use: parts/served.steps.yaml
  - name: both-kept
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      differences({"spec": {"containers": sent.spec.containers, "volumes": sent.spec.volumes}}, object)
        .filter(path, !path.contains("persistentVolumeClaim")) == []
      && object.spec[values.sidecars][0].image == "localhost/fuse:data"
      && object.spec[values.sidecars][0].volumeMounts.exists(m, m.mountPath == "/mnt"
        && object.spec.volumes.exists(v, v.name == m.name && v.hostPath.path == "/runtime-mnt/" + namespace + "/data"))
