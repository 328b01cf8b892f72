description: each distinct volume of a pod takes one place of its own driver
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
rows:
  - {name: none, limits: {a: 0}, claims: [], outcome: bound}
  - {name: at-the-limit, limits: {a: 2}, claims: [a1, a2], outcome: bound}
  - {name: one-too-many, limits: {a: 1}, claims: [a1, a2], outcome: full}
  - {name: one-claimed-twice, limits: {a: 1}, claims: [a1, a1], outcome: bound}
  - {name: two-drivers, limits: {a: 1, b: 1}, claims: [a1, b1], outcome: bound}
  - {name: second-driver-full, limits: {a: 1, b: 0}, claims: [a1, b1], outcome: full}
steps:
  - apply: parts/csinode.yaml
    with: {limits: "${{ row.limits }}"}
  - each: ${{ row.claims.distinct() }}
    use: parts/volume.steps.yaml
    with: {name: "${{ item }}", driver: "${{ item.charAt(0) }}"}
  - use: parts/pod.steps.yaml
    with: {name: first, claims: "${{ row.claims }}", outcome: "${{ row.outcome }}"}
