- use: running.steps.yaml
- name: no-node-skipped
  expect:
    apiVersion: eraser.sh/v1
    kind: ImageJob
    status: {skipped: 0}
- use: succeed.steps.yaml
