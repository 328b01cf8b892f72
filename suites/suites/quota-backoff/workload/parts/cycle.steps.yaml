# Makes the Job `same`, which takes all of the quota, waits for its admission, and deletes it.
- create: job.yaml
  with: {name: same, requests: {cpu: 2}}
  as: same
- if: row.waits
  use: admitted.steps.yaml
  with: {job: "${{ same }}"}
- delete: {apiVersion: batch/v1, kind: Job, metadata: {name: same}}
- absent: {apiVersion: batch/v1, kind: Job, metadata: {name: same}}
