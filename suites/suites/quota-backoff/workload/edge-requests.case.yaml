description: a Job at the edge of what its queue allows is admitted
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
rows:
  - {name: no-requests, quota: 0, job: {name: job, requests: {}}}
  - {name: least-request, quota: 1m, job: {name: job, requests: {cpu: 1m}}}
  - {name: fits-together, quota: 2001m, job: {name: job, pods: 3, requests: {cpu: 667m}}}
  - name: longest-name
    quota: 1
    job: {name: a-name-of-sixty-three-characters-which-is-all-that-a-label-fits, requests: {cpu: 1}}
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: "${{ row.quota }}"}
  - create: parts/job.yaml
    with: ${{ row.job }}
    as: job
  - use: parts/admitted.steps.yaml
    with: {job: "${{ job }}"}
