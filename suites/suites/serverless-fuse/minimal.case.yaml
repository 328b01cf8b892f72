description: a FUSE container with none of its optional fields is injected, whatever the pod asks for
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ row.?needs.orValue(["feature/inject"]) }}
rows:
  - {name: plain}
  - name: no-wait
    needs: [feature/no-wait]
    labels: {serverless.fluid.io/inject: "true", fuse.sidecar.poststart.fluid.io/inject: "false"}
  - &unprivileged
    name: unprivileged
    needs: [feature/unprivileged]
    labels: {serverless.fluid.io/inject: "true", unprivileged.sidecar.fluid.io/inject: "true"}
  - {<<: *unprivileged, name: no-capabilities, securityContext: {privileged: true}}
steps:
  - use: parts/dataset.steps.yaml
    with: {without: daemonset}
  - create:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: data-fuse}
      spec:
        selector: {matchLabels: {fuse: data}}
        template:
          metadata: {labels: {fuse: data}}
          spec:
            nodeSelector: {fluid.io/f-unused: "true"}
            containers:
              - name: alluxio-fuse
                image: localhost/fuse:data
                securityContext: ${{ row.?securityContext.orValue(null) }}
                volumeMounts: [{name: alluxio-fuse-mount, mountPath: /mnt}]
            volumes: [{name: alluxio-fuse-mount, hostPath: {path: "/runtime-mnt/${{ namespace }}/data"}}]
  - use: parts/served.steps.yaml
    with: {dataset: control}
  - name: sidecar-first
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, c.image) == ["localhost/fuse:data", "app"]
      && !object.spec[values.sidecars][0].?securityContext.?privileged.orValue(false)
