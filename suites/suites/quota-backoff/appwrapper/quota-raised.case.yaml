description: a refused AppWrapper runs once its group's limit is raised
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
invariants:
  - name: never-stuck-on-itself
    never: {apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper}
    where: >-
      object.?status.?conditions.orValue([]).exists(c,
      c.?reason.orValue('').contains('already exists'))
steps:
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/queue.steps.yaml
    with: {name: a, cpu: 950m}
  - apply: parts/group.yaml
    with: {cpu: 1000m}
  - name: waiter-runs
    use: parts/runs.steps.yaml
    with: {name: a}
