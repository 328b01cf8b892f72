description: two AppWrappers that fit together both run
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
steps:
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: a, cpu: 400m}
  - use: parts/start.steps.yaml
    with: {name: b, cpu: 400m}
  - use: parts/runs.steps.yaml
    with: {name: a}
