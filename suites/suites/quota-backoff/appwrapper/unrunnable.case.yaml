description: an AppWrapper that can never run waits, and says why
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
rows:
  - name: no-quota-label
    wrapper: {name: a, cpu: 100m, labels: {}, reason: "Missing required quota designation: conformance"}
  - name: cluster-too-small
    wrapper: {name: a, cpu: "1000000", message: Insufficient resources}
  - name: just-above-the-limit
    wrapper: {name: a, cpu: 901m}
invariants:
  - {name: nothing-is-dispatched, never: {apiVersion: batch/v1, kind: Job}}
steps:
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/queue.steps.yaml
    with: ${{ row.wrapper }}
