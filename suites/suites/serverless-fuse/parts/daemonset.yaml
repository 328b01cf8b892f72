# A runtime's FUSE DaemonSet. `given` may hold `image`, `command`, `probe`, and more `fuseMounts` and `fuseVolumes`.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: "${{ args.name + args.runtime.daemonSet }}"}
spec:
  selector:
    matchLabels: {fuse: "${{ args.name }}"}
  template:
    metadata:
      labels: {fuse: "${{ args.name }}"}
    spec:
      # No node has it: Fluid labels one only when a pod there mounts the dataset through CSI.
      nodeSelector: {fluid.io/f-unused: "true"}
      containers:
        - name: ${{ args.runtime.chart }}-fuse
          image: ${{ args.given.?image.orValue("localhost/fuse:" + args.name) }}
          imagePullPolicy: Never
          command: ${{ args.given.?command.orValue(["/entrypoint.sh"]) }}
          args: [fuse, --read-ahead=4]
          env:
            - {name: MOUNT_POINT, value: /mnt/fuse}
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          resources: {requests: {memory: 64Mi}, limits: {memory: 128Mi}}
          readinessProbe: ${{ args.given.?probe.orValue(null) }}
          lifecycle:
            preStop: {exec: {command: [umount, /mnt/fuse]}}
          securityContext: {privileged: true, capabilities: {add: [SYS_ADMIN, IPC_LOCK]}}
          volumeMounts: >-
            ${{ [{"name": args.runtime.chart + "-fuse-mount", "mountPath": "/mnt", "mountPropagation": "Bidirectional"}]
                + args.given.?fuseMounts.orValue([]) }}
      volumes: >-
        ${{ [{"name": args.runtime.chart + "-fuse-mount",
              "hostPath": {"path": "/runtime-mnt/" + namespace + "/" + args.name, "type": "DirectoryOrCreate"} }]
            + args.given.?fuseVolumes.orValue([]) }}
