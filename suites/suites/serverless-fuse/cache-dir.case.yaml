description: the node's cache directories reach the sidecar only when the pod asks
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: [feature/cache-dir]
rows:
  - {name: by-default, mounted: 0}
  - name: on-request
    mounted: 2
    labels: {serverless.fluid.io/inject: "true", cachedir.sidecar.fluid.io/inject: "true"}
steps:
  - use: parts/served.steps.yaml
    with:
      fuseMounts: [{name: mem-0, mountPath: /cache/mem}, {name: ssd-1, mountPath: /cache/ssd}]
      fuseVolumes: [{name: mem-0, hostPath: {path: /cache/mem}}, {name: ssd-1, hostPath: {path: /cache/ssd}}]
  - name: cache-dirs
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      object.spec[values.sidecars][0].image == "localhost/fuse:data"
      && object.spec[values.sidecars][0].volumeMounts.filter(m, m.mountPath.startsWith("/cache/")).size() == row.mounted
      && object.spec.volumes.filter(v, v.?hostPath.?path.orValue("").startsWith("/cache/")).size() == row.mounted
