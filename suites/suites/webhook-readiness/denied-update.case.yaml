description: a good object cannot be changed into a bad one
needs: [feature/admit]
steps:
  - create: parts/job.yaml
    with: {queue: main}
  - name: denied
    patch:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: task
        labels: {kueue.x-k8s.io/queue-name: Not_A_Name}
    rejected: {by: vjob.kb.io, message: "metadata.labels[kueue.x-k8s.io/queue-name]"}
