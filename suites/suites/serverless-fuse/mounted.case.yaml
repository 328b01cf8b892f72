description: the sidecar mounts before the app starts, and the app reads a file through it
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ row.needs }}
timeout: 90s
rows:
  # Any mount shows the order and the propagation. Its source has the name that Fluid's hook looks for.
  - name: tmpfs
    needs: [feature/mount, kubelet]
    mount: >-
      mount -t tmpfs fuse.alluxio-fuse /tmp && echo read through the sidecar >/tmp/greeting
      && mount --bind /tmp /mnt/fuse && exec sleep infinity
  - name: fuse
    needs: [feature/mount, kubelet, fuse-device]
    mount: >-
      exec 0<>/dev/fuse
      && mount -i -t fuse.alluxio-fuse -o fd=0,rootmode=40000,user_id=0,group_id=0,allow_other data /mnt/fuse
      && exec seaworthy reference fuse-daemon
invariants:
  - name: nothing-fails
    never: {apiVersion: v1, kind: Pod}
    where: object.?status.?containerStatuses.orValue([]).exists(c, c.?state.?terminated.?exitCode.orValue(0) != 0)
steps:
  # The mount is slow on purpose: an app that is not held back finds an empty directory.
  - use: parts/served.steps.yaml
    with:
      image: ${{ values.image }}
      command: [sh, -c, "mkdir -p /mnt/fuse && sleep 3 && ${{ row.mount }}"]
  - create:
      apiVersion: v1
      kind: Pod
      metadata:
        name: reader
        namespace: ${{ namespace }}
        labels: {serverless.fluid.io/inject: "true"}
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 2
        containers:
          - name: app
            image: ${{ values.image }}
            imagePullPolicy: Never
            command: [sh, -c, "cat /data/greeting >/dev/termination-log"]
            volumeMounts: [{name: input, mountPath: /data}]
        volumes: [{name: input, persistentVolumeClaim: {claimName: data}}]
  - name: file-read
    expect: {apiVersion: v1, kind: Pod, metadata: {name: reader}}
    where: >-
      object.status.containerStatuses.exists(c,
        c.name == "app" && c.?state.?terminated.?message.orValue("") == "read through the sidecar\n")
