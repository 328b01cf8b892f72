description: a refused AppWrapper runs once its group's limit is raised
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
steps:
  - use: parts/never-stuck.steps.yaml
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/queue.steps.yaml
    with: {name: a, cpu: 950m}
  - apply: parts/group.yaml
    with: {cpu: 1000m}
  - name: waiter-runs
    use: parts/runs.steps.yaml
    with: {name: a}
