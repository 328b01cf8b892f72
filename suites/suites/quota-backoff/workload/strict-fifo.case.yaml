description: under StrictFIFO a small Job waits behind an oversized one
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: 2, strategy: StrictFIFO}
  # Timestamps count whole seconds, so only a priority is sure to put it first.
  - create: parts/priority.yaml
  - create: parts/job.yaml
    with: {name: oversized, requests: {cpu: 3}, priority: high}
    as: oversized
  - use: parts/pending.steps.yaml
    with: {job: "${{ oversized }}", message: maximum capacity (2)}
  - create: parts/job.yaml
    with: {name: small, requests: {cpu: 1}}
    as: small
  - name: both-are-queued
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: "${{ namespace }}"}
      status: {pendingWorkloads: 2}
  - name: small-one-waits
    absent: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, status: {admission: {}}}
    for: 2s
  - delete: {apiVersion: batch/v1, kind: Job, metadata: {name: oversized}}
  - use: parts/admitted.steps.yaml
    with: {job: "${{ small }}"}
