description: a queue is inactive until its ResourceFlavor exists
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - apply: [parts/cluster-queue.yaml, parts/local-queue.yaml]
    with: {cpu: 2}
  - name: queue-is-inactive
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: "${{ namespace }}"}
      status: {conditions: [{type: Active, status: "False", reason: FlavorNotFound}]}
  - create: parts/job.yaml
    with: {name: job, requests: {cpu: 1}}
    as: job
  - use: parts/pending.steps.yaml
    with: {job: "${{ job }}", message: is inactive}
  - apply: parts/flavor.yaml
  - use: parts/admitted.steps.yaml
    with: {job: "${{ job }}"}
