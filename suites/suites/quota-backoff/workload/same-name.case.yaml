description: a Job that is made again ten times under one name leaks no quota
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
rows:
  - {name: each-admitted, waits: true}
  - {name: without-waiting, waits: false}
steps:
  - use: parts/within-quota.steps.yaml
  - use: parts/queues.steps.yaml
    with: {cpu: 2}
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - use: parts/cycle.steps.yaml
  - create: parts/job.yaml
    with: {name: last, requests: {cpu: 2}}
    as: last
  - name: all-quota-is-free
    use: parts/admitted.steps.yaml
    with: {job: "${{ last }}"}
