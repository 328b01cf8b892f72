description: a Job waits for its LocalQueue, and is admitted once that exists
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - apply: [parts/flavor.yaml, parts/cluster-queue.yaml]
    with: {cpu: 2}
  - create: parts/job.yaml
    with: {name: job, requests: {cpu: 1}}
    as: job
  - use: parts/pending.steps.yaml
    with: {job: "${{ job }}", message: LocalQueue main doesn't exist}
  - apply: parts/local-queue.yaml
  - use: parts/admitted.steps.yaml
    with: {job: "${{ job }}"}
