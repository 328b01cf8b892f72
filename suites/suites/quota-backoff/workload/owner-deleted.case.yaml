description: a waiting Job is admitted once the holder of its quota is deleted
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
rows:
  - {name: background, propagation: Background}
  - {name: orphan, propagation: Orphan}
invariants:
  - name: within-quota
    always: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}
    where: >-
      sum(objects.filter(o, has(o.status) && has(o.status.admission) &&
      !has(o.metadata.deletionTimestamp) && !o.status.conditions.exists(c, c.type == 'Finished')
      ).map(o, quantity(o.status.admission.podSetAssignments[0].resourceUsage.cpu))) <= 2.0
steps:
  - use: parts/holder-and-waiter.steps.yaml
  - delete: {apiVersion: batch/v1, kind: Job, metadata: {name: holder}}
    propagation: ${{ row.propagation }}
  - name: waiter-is-admitted
    use: parts/admitted.steps.yaml
    with: {job: "${{ waiter }}"}
