description: of 50 Jobs made at once, those that fit are admitted, and no revision ever has more
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
timeout: 3m
rows:
  - {name: all-fit, cpu: 40m, admitted: 50}
  - {name: twenty-fit, cpu: 100m, admitted: 20}
invariants:
  - name: within-quota
    always: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}
    where: >-
      sum(objects.filter(o, has(o.status) && has(o.status.admission) &&
      !has(o.metadata.deletionTimestamp) && !o.status.conditions.exists(c, c.type == 'Finished')
      ).map(o, quantity(o.status.admission.podSetAssignments[0].resourceUsage.cpu))) <= 2.0
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - each: 50
    create: parts/job.yaml
    with: {name: "job-${{ item }}", requests: {cpu: "${{ row.cpu }}"}}
  - name: quota-is-filled
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      status:
        conditions: [{type: QuotaReserved, status: "True"}]
    count: ${{ row.admitted }}
  # Most of those that wait get no condition at all, so only the queue shows that they were seen.
  - name: the-rest-are-queued
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: "${{ namespace }}"}
      status: {reservingWorkloads: "${{ row.admitted }}", pendingWorkloads: "${{ 50 - row.admitted }}"}
  - expect: {apiVersion: batch/v1, kind: Job, spec: {suspend: false}}
    count: ${{ row.admitted }}
