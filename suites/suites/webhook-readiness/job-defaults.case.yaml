description: a Job starts suspended if it names a queue, and only then
needs: [feature/admit]
rows:
  - {name: queued, queue: main, suspended: true}
  - {name: unqueued, queue: "", suspended: false}
  - {name: longest-queue-name, queue: a-name-of-sixty-three-characters-which-is-all-that-a-label-fits, suspended: true}
  - {name: queued-and-told-to-run, queue: main, suspend: false, suspended: true}
  - {name: unqueued-and-told-to-run, queue: "", suspend: false, suspended: false}
steps:
  - name: defaulted
    create: parts/job.yaml
    with: ${{ row }}
    dryRun: true
    where: object.spec.suspend == row.suspended
  - name: the webhook is at work
    if: "!row.suspended"
    create: parts/job.yaml
    with: {queue: main}
    dryRun: true
    where: object.spec.suspend
