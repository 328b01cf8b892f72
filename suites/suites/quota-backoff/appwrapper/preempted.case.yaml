description: a preempted AppWrapper waits, and runs again when the preemptor is gone
needs: [simulated-nodes, feature/appwrapper-preemption]
nodes: 1
invariants:
  - name: one-admitted-at-most
    always: {apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper}
    where: size(objects.filter(o, o.?status.?canrun.orValue(false))) <= 1
steps:
  - use: parts/never-stuck.steps.yaml
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: low, cpu: 900m, priority: 1}
  - use: parts/start.steps.yaml
    with: {name: high, cpu: 900m, priority: 10}
  - name: victim-waits
    use: parts/waits.steps.yaml
    with: {name: low}
  - delete: parts/named.yaml
    with: {name: high}
  - name: victim-runs-again
    use: parts/runs.steps.yaml
    with: {name: low}
