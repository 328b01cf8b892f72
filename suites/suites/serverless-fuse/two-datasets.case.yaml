description: each dataset gets its own sidecar, on its own mount point
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - {name: same-runtime, runtime: alluxio}
  - {name: mixed-runtimes, runtime: jindo}
steps:
  - use: parts/served.steps.yaml
  - use: parts/served.steps.yaml
    with: {dataset: model, runtime: "${{ row.runtime }}"}
  - name: both-injected
    create: parts/pod.yaml
    with:
      containers:
        - {name: app, image: app, volumeMounts: [{name: data, mountPath: /data}, {name: model, mountPath: /model}]}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: model, persistentVolumeClaim: {claimName: model}}
    where: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, c.image) in [
        ["localhost/fuse:data", "localhost/fuse:model", "app"], ["localhost/fuse:model", "localhost/fuse:data", "app"]]
      && ["data", "model"].all(name,
        object.spec.volumes.exists(v, v.name == name && v.hostPath.path == "/runtime-mnt/" + namespace + "/" + name + "/fuse")
        && object.spec[values.sidecars].exists(c, c.image == "localhost/fuse:" + name && c.volumeMounts.exists(m,
          m.mountPath == "/mnt"
          && object.spec.volumes.exists(v, v.name == m.name && v.hostPath.path == "/runtime-mnt/" + namespace + "/" + name))))
