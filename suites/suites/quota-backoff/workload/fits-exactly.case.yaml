description: a Job that asks for all of the quota is admitted
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - create: parts/job.yaml
    with: {name: job, requests: {cpu: 2}}
    as: job
  - use: parts/admitted.steps.yaml
    with: {job: "${{ job }}"}
