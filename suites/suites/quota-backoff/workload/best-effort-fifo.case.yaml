description: under BestEffortFIFO a small Job passes an oversized one
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - create: parts/job.yaml
    with: {name: oversized, requests: {cpu: 3}}
    as: oversized
  - use: parts/pending.steps.yaml
    with: {job: "${{ oversized }}", message: maximum capacity (2)}
  - create: parts/job.yaml
    with: {name: small, requests: {cpu: 1}}
    as: small
  - use: parts/admitted.steps.yaml
    with: {job: "${{ small }}"}
