description: an AppWrapper that was refused and deleted leaves all of the quota to the next
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
steps:
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/queue.steps.yaml
    with: {name: a, cpu: 901m}
  - delete: parts/named.yaml
    with: {name: a}
  - name: next-one-runs
    use: parts/start.steps.yaml
    with: {name: b, cpu: 900m}
