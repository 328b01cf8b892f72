description: on request the sidecar has no privileges and none of the node's FUSE paths
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ ["feature/unprivileged"] + row.?needs.orValue([]) }}
rows:
  - {name: by-label, labels: {serverless.fluid.io/inject: "true", unprivileged.sidecar.fluid.io/inject: "true"}}
  - {name: by-platform, annotations: {serverless.fluid.io/platform: unprivileged}, needs: [feature/platform]}
steps:
  - use: parts/served.steps.yaml
    with:
      fuseMounts: [{name: alluxio-fuse-device, mountPath: /dev/fuse}]
      fuseVolumes: [{name: alluxio-fuse-device, hostPath: {path: /dev/fuse}}]
  - name: no-privileges
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      object.spec[values.sidecars][0].image == "localhost/fuse:data"
      && !object.spec[values.sidecars][0].securityContext.?privileged.orValue(false)
      && object.spec[values.sidecars][0].securityContext.capabilities.add == ["IPC_LOCK"]
      && object.spec.volumes.filter(v, has(v.hostPath)).map(v, v.name) == ["input"]
  # A webhook that edits its cached DaemonSet would carry the change over.
  - name: next-pod-unaffected
    create: parts/pod.yaml
    where: object.spec[values.sidecars][0].securityContext.privileged
