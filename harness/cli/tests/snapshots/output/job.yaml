apiVersion: batch/v1
kind: Job
metadata:
  name: seaworthy
spec:
  backoffLimitPerIndex: 2
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      automountServiceAccountToken: false
      containers:
        - args: [suite, "--repeat=2"]
          command: [seaworthy, job-worker, "--of=2"]
          image: example
          name: shard
          resources:
            requests:
              cpu: "1"
              memory: "1Gi"
      enableServiceLinks: false
      restartPolicy: Never
