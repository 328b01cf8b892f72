description: one failed pod fails the job, which is kept for a day
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
steps:
  - use: steps/begin.steps.yaml
  - use: steps/in-order.steps.yaml
  - use: steps/running.steps.yaml
  - each: ${{ pods }}
    patch:
      apiVersion: v1
      kind: Pod
      metadata:
        name: ${{ item.metadata.name }}
        namespace: ${{ values.namespace }}
        annotations:
          seaworthy.dev/pod-outcome: '${{ item.spec.nodeName == nodes[0] ? "failed" : "succeeded" }}'
  - name: job-fails
    expect:
      apiVersion: eraser.sh/v1
      kind: ImageJob
      status: {phase: Failed, succeeded: "${{ size(pods) - 1 }}", failed: 1}
    where: >-
      timestamp(object.status.deleteAfter) - timestamp(object.metadata.creationTimestamp) >= duration("24h")
      && timestamp(object.status.deleteAfter) - timestamp(object.metadata.creationTimestamp) < duration("25h")
  - name: list-reports
    expect:
      apiVersion: eraser.sh/v1
      kind: ImageList
      status: {success: "${{ size(pods) - 1 }}", failed: 1}
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
