description: an init container that mounts a dataset has a sidecar ahead of it
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ row.?needs.orValue(["feature/inject"]) }}
rows:
  - {name: with-app}
  - {name: alone, containers: [{name: app, image: app}]}
  # An ordinary init container has ended, and its mount with it, before the next one starts.
  - {name: really-mounted, serves: true}
  # The API server refuses probes and hooks on an ordinary init container.
  - {name: fuse-has-probe, probe: {exec: {command: [ls, /mnt/fuse]}}}
  - name: app-waits
    needs: [feature/app-wait]
    labels: {serverless.fluid.io/inject: "true", app.poststart.fluid.io/inject: "true"}
steps:
  - use: parts/served.steps.yaml
    with: ${{ row }}
  - name: init-sidecar
    create: parts/pod.yaml
    with: &pod
      labels: '${{ row.?labels.orValue({"serverless.fluid.io/inject": "true"}) }}'
      initContainers: [{name: prepare, image: prepare, volumeMounts: [{name: input, mountPath: /data}]}]
      containers: >-
        ${{ row.?containers.orValue([{"name": "app", "image": "app", "volumeMounts": [{"name": "input", "mountPath": "/data"}]}]) }}
    where: >-
      object.spec.initContainers.map(c, c.image) == ["localhost/fuse:data", "prepare"]
      && object.spec.initContainers[1].volumeMounts[0].?mountPropagation.orValue("None") == "HostToContainer"
      && object.spec.volumes.filter(v, has(v.persistentVolumeClaim)) == []
  - name: init-sidecar-mounts
    if: has(row.serves)
    create: parts/pod.yaml
    with: *pod
    where: >-
      object.spec.initContainers[0].command == ["/entrypoint.sh"]
      && object.spec.initContainers[0].?restartPolicy.orValue("") == "Always"
