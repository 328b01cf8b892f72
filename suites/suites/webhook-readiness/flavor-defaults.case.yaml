description: a ResourceFlavor gets its finalizer once, and keeps those that it came with
needs: [feature/admit]
rows:
  - {name: none, sent: [], stored: [kueue.x-k8s.io/resource-in-use]}
  - {name: has-it, sent: [kueue.x-k8s.io/resource-in-use], stored: [kueue.x-k8s.io/resource-in-use]}
  - {name: has-another, sent: [example.com/hold], stored: [example.com/hold, kueue.x-k8s.io/resource-in-use]}
steps:
  - name: defaulted
    create: parts/flavor.yaml
    with: {finalizers: "${{ row.sent }}"}
    dryRun: true
    where: object.metadata.finalizers == row.stored
  - name: the webhook is at work
    if: row.sent == row.stored
    create: parts/flavor.yaml
    with: {finalizers: []}
    dryRun: true
    where: object.metadata.finalizers == row.stored
