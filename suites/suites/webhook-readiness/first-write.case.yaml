description: a write straight after deployment is accepted at the first try, and stored with its defaults
needs: [feature/admit]
rows:
  - {name: flavor}
  - {name: queue}
  - {name: job}
steps:
  - name: accepted
    if: row.name == "flavor"
    create: parts/flavor.yaml
    where: '"kueue.x-k8s.io/resource-in-use" in object.metadata.finalizers'
  - name: accepted
    if: row.name == "queue"
    create: parts/queue.yaml
    where: '"kueue.x-k8s.io/resource-in-use" in object.metadata.finalizers'
  - name: accepted
    if: row.name == "job"
    create: parts/job.yaml
    with: {queue: main}
    where: object.spec.suspend
