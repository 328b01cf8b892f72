description: a pod that was refused takes no place from a later one
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 1}}
  - each: [a1, a2]
    use: parts/volume.steps.yaml
    with: {name: "${{ item }}", driver: a}
  - use: parts/pod.steps.yaml
    with: {name: large, claims: [a1, a2], outcome: full}
  - use: parts/pod.steps.yaml
    with: {name: small, outcome: bound}
