description: a Workload whose pods never start gives up its quota, backs off, and is tried again
needs: [simulated-nodes, feature/workload-backoff]
nodes: 1
invariants:
  - name: not-admitted-during-backoff
    never:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      status:
        admission: {}
        conditions: [{type: Evicted, status: "False"}]
    where: object.?status.?requeueState.?requeueAt.hasValue()
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - create: parts/job.yaml
    with: {name: stuck, requests: {cpu: 2}, nodeSelector: {no-such: node}}
    as: stuck
  - name: backs-off
    seen:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata:
        labels: {kueue.x-k8s.io/job-uid: "${{ stuck.metadata.uid }}"}
      status:
        admission: null
        requeueState: {count: 1}
        conditions: [{type: Requeued, status: "False", reason: PodsReadyTimeout}]
    where: has(object.status.requeueState.requeueAt)
    as: waiting
  - name: is-admitted-again
    seen:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata:
        labels: {kueue.x-k8s.io/job-uid: "${{ stuck.metadata.uid }}"}
      status:
        requeueState: {count: 1, requeueAt: null}
        conditions:
          - {type: Requeued, status: "True", reason: BackoffFinished}
          - {type: Admitted, status: "True"}
    where: >-
      object.status.conditions.exists(c, c.type == 'Admitted' &&
      timestamp(c.lastTransitionTime) >= timestamp(waiting.status.requeueState.requeueAt))
