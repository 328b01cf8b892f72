- patch:
    apiVersion: v1
    kind: Pod
    metadata:
      namespace: ${{ values.namespace }}
      labels: {eraser.sh/type: manual}
      annotations: {seaworthy.dev/pod-outcome: succeeded}
- name: job-completes
  seen:
    apiVersion: eraser.sh/v1
    kind: ImageJob
    metadata: {name: "${{ job.metadata.name }}"}
    status: {phase: Completed, succeeded: "${{ size(pods) }}", failed: 0}
- name: list-reports
  expect:
    apiVersion: eraser.sh/v1
    kind: ImageList
    status: {success: "${{ size(pods) }}", failed: 0, skipped: "${{ job.status.skipped }}"}
  where: has(object.status.timestamp)
- name: no-pod-doubled
  seen:
    apiVersion: v1
    kind: Pod
    metadata: {namespace: "${{ values.namespace }}", labels: {eraser.sh/type: manual}}
  where: object.metadata.ownerReferences.exists(owner, owner.name == job.metadata.name)
  count: ${{ size(pods) }}
