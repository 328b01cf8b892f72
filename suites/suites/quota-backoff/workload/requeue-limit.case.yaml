description: a Workload that has used up its retries is deactivated, and its quota is free
needs: [simulated-nodes, feature/workload-backoff]
nodes: 1
timeout: 2m
invariants:
  - name: no-retry-past-the-limit
    never: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}
    where: object.?status.?requeueState.?count.orValue(0) > values.requeueLimit
steps:
  - use: parts/within-quota.steps.yaml
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - create: parts/job.yaml
    with: {name: stuck, requests: {cpu: 2}, nodeSelector: {no-such: node}}
    as: stuck
  - name: uses-every-retry
    seen:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata:
        labels: {kueue.x-k8s.io/job-uid: "${{ stuck.metadata.uid }}"}
      status:
        requeueState: {count: "${{ values.requeueLimit }}"}
  - name: is-deactivated
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata:
        labels: {kueue.x-k8s.io/job-uid: "${{ stuck.metadata.uid }}"}
      spec: {active: false}
      status:
        requeueState: null
        conditions:
          - {type: Evicted, status: "True", reason: DeactivatedDueToRequeuingLimitExceeded}
  - create: parts/job.yaml
    with: {name: next, requests: {cpu: 2}}
    as: next
  - name: quota-is-free
    use: parts/admitted.steps.yaml
    with: {job: "${{ next }}"}
