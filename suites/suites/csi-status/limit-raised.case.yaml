description: a raised limit lets the waiting pod in, and no more
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 1}}
  - use: parts/pod.steps.yaml
    with: {name: holder, outcome: bound}
  - use: parts/pod.steps.yaml
    with: {name: waiter, outcome: waits}
  # A driver's entry cannot be edited, only removed and added again.
  - apply: parts/csinode.yaml
    with: {limits: {}}
  - apply: parts/csinode.yaml
    with: {limits: {a: 2}}
  - name: waiter-is-bound
    expect: parts/bound.yaml
    with: {name: waiter}
  - use: parts/pod.steps.yaml
    with: {name: third, outcome: full}
