description: a Job that the queue can never hold waits, and says why
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
rows:
  - {name: above-quota, requests: {cpu: 2001m}, message: maximum capacity (2)}
  - {name: not-covered, requests: {cpu: 1, memory: 1Mi}, message: resource memory unavailable}
  - {name: above-quota-together, pods: 3, requests: {cpu: 667m}, message: maximum capacity (2)}
  - {name: quota-of-zero, quota: 0, requests: {cpu: 1m}, message: maximum capacity (0)}
invariants:
  - name: nothing-is-admitted
    never: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, status: {admission: {}}}
steps:
  - use: parts/queues.steps.yaml
    with: {cpu: "${{ row.?quota.orValue(2) }}"}
  - create: parts/job.yaml
    with: {name: job, requests: "${{ row.requests }}", pods: "${{ row.?pods.orValue(1) }}"}
    as: job
  - use: parts/pending.steps.yaml
    with: {job: "${{ job }}", message: "${{ row.message }}"}
