description: a Job waits while its quota is in use, and that is no backoff
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
invariants:
  - name: within-quota
    always: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}
    where: >-
      sum(objects.filter(o, has(o.status) && has(o.status.admission) &&
      !has(o.metadata.deletionTimestamp) && !o.status.conditions.exists(c, c.type == 'Finished')
      ).map(o, quantity(o.status.admission.podSetAssignments[0].resourceUsage.cpu))) <= 2.0
steps:
  - use: parts/holder-and-waiter.steps.yaml
  - name: queue-counts-both
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: "${{ namespace }}"}
      status: {admittedWorkloads: 1, pendingWorkloads: 1}
