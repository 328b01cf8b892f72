- name: job-starts
  expect:
    apiVersion: eraser.sh/v1
    kind: ImageJob
    status: {phase: Running, desired: "${{ size(everyNode) }}"}
  as: job
- name: pods-start
  expect:
    apiVersion: v1
    kind: Pod
    metadata: {namespace: "${{ values.namespace }}", labels: {eraser.sh/type: manual}}
    status: {phase: Running}
  count: ${{ size(everyNode) - job.status.skipped }}
  as: pods
