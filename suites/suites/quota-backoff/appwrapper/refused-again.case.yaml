description: each attempt of a waiting AppWrapper looks at the quota afresh
needs: [simulated-nodes, proxy, feature/appwrapper-quota]
nodes: 1
invariants:
  - name: never-two-jobs
    always: {apiVersion: batch/v1, kind: Job}
    where: size(objects) <= 1
steps:
  - use: parts/never-stuck.steps.yaml
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: a, cpu: 900m}
  - use: parts/queue.steps.yaml
    with: {name: b, cpu: 900m}
  # The stored conditions show a refusal late or never, and never how many there were.
  - name: three-refusals-for-quota
    request:
      verb: [update, patch]
      resource: appwrappers
      subresource: "*"
      name: ${{ namespace }}-b
      atLeast: 3
    where: >-
      object.?status.?queuejobstate.orValue('') == 'Backoff' &&
      object.status.conditions.exists(c, c.?reason.orValue('').contains('Failed to allocate quota')) &&
      !object.status.conditions.exists(c, c.?reason.orValue('').contains('already exists'))
