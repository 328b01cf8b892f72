# The Job `args.job` is admitted and started. Admitted stays True for a moment during an eviction.
- expect:
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: Workload
    metadata:
      labels: {kueue.x-k8s.io/job-uid: "${{ args.job.metadata.uid }}"}
    status:
      admission: {clusterQueue: "${{ namespace }}"}
      conditions: [{type: QuotaReserved, status: "True"}, {type: Admitted, status: "True"}]
  where: "!object.status.conditions.exists(c, c.type == 'Evicted' && c.status == 'True')"
- expect:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: "${{ args.job.metadata.name }}"}
    spec: {suspend: false}
