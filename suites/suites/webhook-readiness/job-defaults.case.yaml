description: a Job starts suspended if it names a queue, and only then
needs: [feature/admit]
rows:
  - {name: queued, queue: main, suspended: true}
  - {name: unqueued, queue: "", suspended: false}
steps:
  - name: defaulted
    create: parts/job.yaml
    with: {queue: "${{ row.queue }}"}
    dryRun: true
    where: object.spec.suspend == row.suspended
  - name: the webhook is at work
    if: "!row.suspended"
    create: parts/job.yaml
    with: {queue: main}
    dryRun: true
    where: object.spec.suspend
