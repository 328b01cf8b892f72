description: a ClusterQueue that is made again has its new quota, and not its old one
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: 5}
  - delete: &queue {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: "${{ namespace }}"}}
  - absent: *queue
  - use: parts/within-quota.steps.yaml
  - use: parts/holder-and-waiter.steps.yaml
