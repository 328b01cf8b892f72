# A bound claim `args.name`, on a volume of `args.driver`.
- create:
    - apiVersion: v1
      kind: PersistentVolume
      metadata:
        name: ${{ namespace }}-${{ args.name }}
      spec:
        accessModes: [ReadWriteOnce]
        capacity: {storage: 1Gi}
        claimRef: {namespace: "${{ namespace }}", name: "${{ args.name }}"}
        csi:
          driver: ${{ args.driver }}.example.com
          volumeHandle: ${{ namespace }}-${{ args.name }}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: ${{ args.name }}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
        storageClassName: ""
        volumeName: ${{ namespace }}-${{ args.name }}
- name: claim-is-bound
  expect:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: ${{ args.name }}
    status: {phase: Bound}
