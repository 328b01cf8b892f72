description: a running job fails when its template is deleted
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
steps:
  - use: steps/begin.steps.yaml
  - use: steps/in-order.steps.yaml
  - use: steps/running.steps.yaml
  - delete:
      apiVersion: v1
      kind: PodTemplate
      metadata: {name: "${{ job.metadata.name }}", namespace: "${{ values.namespace }}"}
  - name: job-fails
    seen:
      apiVersion: eraser.sh/v1
      kind: ImageJob
      metadata: {name: "${{ job.metadata.name }}"}
      status: {phase: Failed}
    where: has(object.status.deleteAfter)
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
