description: the sidecar is the DaemonSet's container, with the volumes that it mounts
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - {name: secret, volume: credentials, secret: bucket}
  # Only the tiers `mem`, `ssd` and `hdd` are caches that may be left out.
  - {name: named-like-a-cache, volume: members, secret: peers}
steps:
  - use: parts/served.steps.yaml
    with:
      fuseMounts: [{name: "${{ row.volume }}", mountPath: /etc/extra}]
      fuseVolumes: [{name: "${{ row.volume }}", secret: {secretName: "${{ row.secret }}"}}]
  - expect: {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: data-fuse}}
    as: fuse
  - name: same-container
    create: parts/pod.yaml
    where: >-
      ["image", "imagePullPolicy", "command", "args", "env", "resources", "securityContext"].filter(field,
        object.spec[values.sidecars][0][field] != fuse.spec.template.spec.containers[0][field]) == []
      && object.spec[values.sidecars][0].lifecycle.preStop == fuse.spec.template.spec.containers[0].lifecycle.preStop
  - name: same-volumes
    create: parts/pod.yaml
    where: >-
      object.spec[values.sidecars][0].volumeMounts.exists(m, m.mountPath == "/mnt" && m.mountPropagation == "Bidirectional"
        && object.spec.volumes.exists(v, v.name == m.name && v.hostPath == fuse.spec.template.spec.volumes[0].hostPath))
      && object.spec[values.sidecars][0].volumeMounts.exists(m, m.mountPath == "/etc/extra"
        && object.spec.volumes.exists(v, v.name == m.name && v.secret.secretName == row.secret))
