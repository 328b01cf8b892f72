# The Job `args.job` is refused with `args.message`, and is not in backoff.
# Reasons change with feature gates; messages do not.
- expect:
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: Workload
    metadata:
      labels: {kueue.x-k8s.io/job-uid: "${{ args.job.metadata.uid }}"}
    status:
      admission: null
      requeueState: null
      conditions: [{type: QuotaReserved, status: "False"}]
  where: object.status.conditions.exists(c, c.type == 'QuotaReserved' && c.message.contains(args.message))
- expect:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: "${{ args.job.metadata.name }}"}
    spec: {suspend: true}
