# args: name, requests; optionally labels, nodeSelector, pods, and priority (priority.yaml's class).
apiVersion: batch/v1
kind: Job
metadata:
  name: ${{ args.name }}
  labels: "${{ args.?labels.orValue({'kueue.x-k8s.io/queue-name': 'main'}) }}"
spec:
  parallelism: ${{ args.?pods.orValue(1) }}
  template:
    spec:
      priorityClassName: "${{ has(args.priority) ? namespace + '-' + args.priority : '' }}"
      restartPolicy: Never
      terminationGracePeriodSeconds: 0
      nodeSelector: ${{ args.?nodeSelector.orValue({}) }}
      containers:
        - {name: main, image: work, resources: {requests: "${{ args.requests }}"}}
