description: a Job waits while its quota is in use, and that is no backoff
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/within-quota.steps.yaml
  - use: parts/holder-and-waiter.steps.yaml
  - name: queue-counts-both
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: "${{ namespace }}"}
      status: {admittedWorkloads: 1, pendingWorkloads: 1}
