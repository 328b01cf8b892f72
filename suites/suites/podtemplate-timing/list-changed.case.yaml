description: a list that changes after its job has completed gets a new job, with the new images alone
needs: [proxy, simulated-nodes]
alone: true
nodes: 1
steps:
  - use: steps/begin.steps.yaml
  - use: steps/in-order.steps.yaml
  - use: steps/finish.steps.yaml
  - absent:
      - {apiVersion: eraser.sh/v1, kind: ImageJob}
      - {apiVersion: v1, kind: Pod, metadata: {namespace: "${{ values.namespace }}", labels: {eraser.sh/type: manual}}}
  - use: steps/in-order.steps.yaml
    with: {changeTo: [another]}
  - use: steps/running.steps.yaml
  - use: steps/images.steps.yaml
    with: {images: [another]}
  - use: steps/succeed.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
