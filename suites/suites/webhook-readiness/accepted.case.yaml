description: an object with nothing optional, or at the edge of what is valid, is accepted and defaulted
needs: [feature/admit]
rows:
  - {name: flavor-without-spec, kind: ResourceFlavor, spec: null}
  - {name: empty-node-label, kind: ResourceFlavor, spec: {nodeLabels: {a: ""}}}
  - name: one-taint-two-effects
    kind: ResourceFlavor
    spec: {nodeTaints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]}
  - {name: queue-without-resources, kind: ClusterQueue, spec: {}}
  - name: quota-of-zero
    kind: ClusterQueue
    spec:
      resourceGroups: [{coveredResources: [cpu], flavors: [{name: a, resources: [{name: cpu, nominalQuota: "0"}]}]}]
steps:
  - name: defaulted
    create:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: ${{ row.kind }}
      metadata: {name: "${{ namespace }}"}
      spec: ${{ row.spec }}
    dryRun: true
    where: object.metadata.?finalizers.orValue([]) == ["kueue.x-k8s.io/resource-in-use"]
