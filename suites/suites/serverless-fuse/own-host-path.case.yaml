description: on request two pods on a node do not share a mount point
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ ["feature/own-host-path"] + row.?needs.orValue([]) }}
rows:
  - {name: plain, tail: /fuse}
  - {name: sub-path, subPath: year/2024, tail: /fuse/year/2024, needs: [feature/sub-path]}
steps:
  - use: parts/served.steps.yaml
    with: ${{ row }}
  - name: app-follows-sidecar
    create: parts/pod.yaml
    with: &pod
      annotations: {default.fuse-sidecar.fluid.io/host-mount-path-mode: random-suffix}
    where: >-
      object.spec[values.sidecars][0].volumeMounts.filter(m, m.mountPath == "/mnt").map(m,
        object.spec.volumes.filter(v, v.name == m.name)[0].hostPath.path + row.tail)
      == object.spec.volumes.filter(v, v.name == "input").map(v, v.hostPath.path)
    as: first
  - name: paths-differ
    create: parts/pod.yaml
    with: *pod
    where: >-
      object.spec.volumes.filter(v, v.name == "input")[0].hostPath.path
      != first.spec.volumes.filter(v, v.name == "input")[0].hostPath.path
