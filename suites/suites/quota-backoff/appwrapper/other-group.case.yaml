description: a waiting AppWrapper does not hold up another group
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
steps:
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - apply: parts/group.yaml
    with: {name: other, cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: a, cpu: 900m}
  - use: parts/queue.steps.yaml
    with: {name: b, cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: c, cpu: 900m, group: other}
  - use: parts/waits.steps.yaml
    with: {name: b}
