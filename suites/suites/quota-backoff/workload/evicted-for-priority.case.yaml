description: a Job of higher priority takes the quota, and the victim gets it back afterwards
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/within-quota.steps.yaml
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - create: parts/priority.yaml
  - create: parts/job.yaml
    with: {name: low, requests: {cpu: 2}}
    as: low
  - use: parts/admitted.steps.yaml
    with: {job: "${{ low }}"}
  - create: parts/job.yaml
    with: {name: high, requests: {cpu: 2}, priority: high}
    as: high
  - use: parts/admitted.steps.yaml
    with: {job: "${{ high }}"}
  - name: victim-is-evicted
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata:
        labels: {kueue.x-k8s.io/job-uid: "${{ low.metadata.uid }}"}
      status:
        conditions:
          - {type: Evicted, status: "True", reason: Preempted}
          - {type: Preempted, status: "True", reason: InClusterQueue}
          - {type: Requeued, status: "True"}
          - {type: QuotaReserved, status: "False"}
          - {type: Admitted, status: "False"}
  - delete: {apiVersion: batch/v1, kind: Job, metadata: {name: high}}
  - name: victim-is-admitted-again
    use: parts/admitted.steps.yaml
    with: {job: "${{ low }}"}
