description: an object that its schema accepts but that makes no sense is denied, with the field at fault
needs: [feature/admit]
rows:
  - name: node-label
    kind: flavor
    with: {spec: {nodeLabels: {"not a key": a}}}
    field: spec.nodeLabels
  - name: repeated-taint
    kind: flavor
    with:
      spec:
        nodeTaints: [{key: a, value: b, effect: NoSchedule}, {key: a, value: c, effect: NoSchedule}]
    field: spec.nodeTaints[1]
  - name: uncovered-resource
    kind: queue
    with: {resource: memory}
    field: spec.resourceGroups[0].flavors[0].resources[0].name
  - name: negative-quota
    kind: queue
    with: {quota: "-1"}
    field: spec.resourceGroups[0].flavors[0].resources[0].nominalQuota
  - name: queue-name
    kind: job
    with: {queue: Not_A_Name}
    field: metadata.labels[kueue.x-k8s.io/queue-name]
steps:
  - name: denied
    if: row.kind == "flavor"
    create: parts/flavor.yaml
    with: ${{ row.with }}
    rejected: {by: vresourceflavor.kb.io, message: "${{ row.field }}"}
  - name: denied
    if: row.kind == "queue"
    create: parts/queue.yaml
    with: ${{ row.with }}
    rejected: {by: vclusterqueue.kb.io, message: "${{ row.field }}"}
  - name: denied
    if: row.kind == "job"
    create: parts/job.yaml
    with: ${{ row.with }}
    rejected: {by: vjob.kb.io, message: "${{ row.field }}"}
