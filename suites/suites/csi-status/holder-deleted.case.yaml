description: a waiting pod binds once the pod that held the last place is gone
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 1}}
  - use: parts/pod.steps.yaml
    with: {name: holder, outcome: bound}
  - use: parts/pod.steps.yaml
    with: {name: waiter, outcome: waits}
  - delete: {apiVersion: v1, kind: Pod, metadata: {name: holder}}
  - name: waiter-is-bound
    expect: parts/bound.yaml
    with: {name: waiter}
