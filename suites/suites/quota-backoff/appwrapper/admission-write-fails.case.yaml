description: quota is right after the write that admits an AppWrapper is answered with 500
needs: [simulated-nodes, proxy, feature/appwrapper-quota]
nodes: 1
rows:
  - {name: not-stored, applied: false}
  - {name: stored, applied: true}
invariants:
  - name: never-two-jobs
    always: {apiVersion: batch/v1, kind: Job}
    where: size(objects) <= 1
steps:
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - fail:
      verb: [update, patch]
      resource: appwrappers
      subresource: "*"
      code: 500
      times: 1
      applied: ${{ row.applied }}
    where: object.?status.?canrun.orValue(false)
  - use: parts/start.steps.yaml
    with: {name: a, cpu: 900m}
  - name: second-waits
    use: parts/queue.steps.yaml
    with: {name: b, cpu: 900m}
