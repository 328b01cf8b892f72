- use: running.steps.yaml
- name: no-node-skipped
  expect:
    apiVersion: eraser.sh/v1
    kind: ImageJob
    status: {skipped: "${{ size(everyNode) - size(simulatedNodes) }}"}
- use: succeed.steps.yaml
