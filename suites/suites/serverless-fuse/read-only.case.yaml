description: a dataset that was asked for read-only does not become writable
needs: [feature/preserve]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - name: on-the-mount
    containers: [{name: app, image: app, volumeMounts: [{name: input, mountPath: /data, readOnly: true}]}]
  # A hostPath has no such field, so it has to move to the mounts.
  - name: on-the-claim
    volumes: [{name: input, persistentVolumeClaim: {claimName: data, readOnly: true}}]
steps:
  - use: parts/served.steps.yaml
  - name: still-read-only
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      object.spec.containers.filter(c, c.name == "app")[0].volumeMounts.filter(m, m.name == "input")
        .map(m, m.?readOnly.orValue(false)) == [true]
