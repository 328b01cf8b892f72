description: a waiting Job is admitted once the quota is raised
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/holder-and-waiter.steps.yaml
  - apply: parts/cluster-queue.yaml
    with: {cpu: 3}
  - name: waiter-is-admitted
    use: parts/admitted.steps.yaml
    with: {job: "${{ waiter }}"}
  - use: parts/admitted.steps.yaml
    with: {job: "${{ holder }}"}
