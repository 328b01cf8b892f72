apiVersion: batch/v1
kind: Job
metadata:
  name: task
  labels: '${{ args.queue == "" ? {} : {"kueue.x-k8s.io/queue-name": args.queue} }}'
spec:
  suspend: ${{ args.?suspend.orValue(null) }}
  template:
    spec:
      restartPolicy: Never
      containers: [{name: task, image: task.invalid/task}]
