description: at a limit of 1, a second pod binds only if it needs no new place of that driver
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
rows:
  - {name: new-volume, pod: {name: second, outcome: full}}
  - {name: other-driver, pod: {name: second, driver: b, outcome: bound}}
  - {name: shared-volume, pod: {name: second, claims: [holder], outcome: bound}}
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 1, b: 1}}
  - use: parts/pod.steps.yaml
    with: {name: holder, outcome: bound}
  - use: parts/pod.steps.yaml
    with: ${{ row.pod }}
