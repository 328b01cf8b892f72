description: a restarted controller keeps what runs, and still counts its quota
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
invariants:
  - name: never-two-jobs
    always: {apiVersion: batch/v1, kind: Job}
    where: size(objects) <= 1
steps:
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: a, cpu: 900m}
  - name: job-is-kept
    expect: {apiVersion: batch/v1, kind: Job, metadata: {uid: "${{ job.metadata.uid }}"}}
    stays: true
  - restart: controller
  - use: parts/queue.steps.yaml
    with: {name: b, cpu: 900m}
  - use: parts/runs.steps.yaml
    with: {name: a}
