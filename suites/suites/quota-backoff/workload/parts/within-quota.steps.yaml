# To the end of the case, no revision has more than 2 CPUs admitted.
# A Workload that has finished or is being deleted keeps its admission, and holds nothing.
- name: within-quota
  absent: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}
  where: >-
    sum(objects.filter(o, o.?status.?admission.hasValue() &&
    !has(o.metadata.deletionTimestamp) && !o.status.conditions.exists(c, c.type == 'Finished')
    ).map(o, quantity(o.status.admission.podSetAssignments[0].resourceUsage.cpu))) > 2.0
  stays: true
