description: a Job that names no queue is left alone
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
invariants:
  - name: never-suspended
    never: {apiVersion: batch/v1, kind: Job, metadata: {name: plain}, spec: {suspend: true}}
  - name: no-workload
    never: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}
    where: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.name == 'plain')
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - create: parts/job.yaml
    with: {name: plain, requests: {cpu: 1}, labels: {}}
    as: plain
  - expect: {apiVersion: v1, kind: Pod}
  # Its admission shows that the controller has got past the first Job.
  - create: parts/job.yaml
    with: {name: queued, requests: {cpu: 2}}
    as: queued
  - use: parts/admitted.steps.yaml
    with: {job: "${{ queued }}"}
