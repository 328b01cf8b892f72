# To the end of the case, no revision has more than 2 CPUs admitted.
# A Workload that has finished, is deactivated or is being deleted may keep its admission, and holds nothing.
- name: within-quota
  absent: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}
  where: >-
    sum(objects.filter(o, o.?status.?admission.hasValue() && o.spec.?active.orValue(true) &&
    !has(o.metadata.deletionTimestamp) && !o.status.conditions.exists(c, c.type == 'Finished')
    ).map(o, quantity(o.status.admission.podSetAssignments[0].resourceUsage.cpu))) > 2.0
  stays: true
