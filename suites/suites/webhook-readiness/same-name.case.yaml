description: the answer for a Job does not depend on earlier answers for a Job of that name
needs: [feature/admit]
steps:
  - create: parts/job.yaml
    with: {queue: Not_A_Name}
    rejected: &denied {by: vjob.kb.io, message: "metadata.labels[kueue.x-k8s.io/queue-name]"}
  - name: accepted-after-a-denial
    create: parts/job.yaml
    with: {queue: main}
    dryRun: true
    where: object.spec.suspend
  - name: not-suspended-after-a-queued-one
    create: parts/job.yaml
    with: {queue: ""}
    dryRun: true
    where: "!object.spec.suspend"
  - name: denied-after-an-acceptance
    create: parts/job.yaml
    with: {queue: Not_A_Name}
    rejected: *denied
