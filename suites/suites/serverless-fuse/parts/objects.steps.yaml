- if: args.without != "runtime"
  create:
    apiVersion: data.fluid.io/v1alpha1
    kind: ${{ args.runtime.kind }}
    metadata: {name: "${{ args.name }}"}
    spec: {}
- create:
    apiVersion: data.fluid.io/v1alpha1
    kind: Dataset
    metadata: {name: "${{ args.name }}"}
    spec: {}
    status:
      conditions: []
      phase: '${{ args.without == "binding" ? "NotBound" : "Bound" }}'
      runtimes: '${{ args.without == "binding" ? [] : [{"name": args.name, "type": args.type}] }}'
  as: storedDataset
- if: args.without != "volume"
  create:
    apiVersion: v1
    kind: PersistentVolume
    metadata: {name: "${{ namespace }}-${{ args.name }}"}
    spec:
      storageClassName: fluid
      accessModes: [ReadWriteMany]
      capacity: {storage: 1Gi}
      claimRef: {namespace: "${{ namespace }}", name: "${{ args.name }}"}
      csi:
        driver: fuse.csi.fluid.io
        volumeHandle: ${{ namespace }}-${{ args.name }}
        volumeAttributes:
          fluid_path: /runtime-mnt/${{ namespace }}/${{ args.name }}/fuse
          fluid_sub_path: ${{ args.given.?subPath.orValue("") }}
          mount_type: ${{ args.runtime.mountType }}
- create:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: ${{ args.name }}
      labels:
        # Where the key would be too long, Fluid's controllers use the dataset's UID.
        ? >-
          fluid.io/s-${{ size("fluid.io/s-" + namespace + "-" + args.name) < 63
            ? namespace + "-" + args.name : storedDataset.metadata.uid }}
        : "true"
    spec:
      storageClassName: fluid
      accessModes: [ReadWriteMany]
      resources: {requests: {storage: 1Gi}}
      volumeName: ${{ namespace }}-${{ args.name }}
- if: args.without != "daemonset"
  create: daemonset.yaml
  with: ${{ args }}
