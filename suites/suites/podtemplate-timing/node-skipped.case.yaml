description: a node with the filter label gets no pod, and is counted as skipped
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
invariants:
  - name: no-pod-on-the-node
    never:
      apiVersion: v1
      kind: Pod
      metadata: {namespace: "${{ values.namespace }}", labels: {eraser.sh/type: manual}}
      spec: {nodeName: "${{ nodes[0] }}"}
steps:
  - patch:
      apiVersion: v1
      kind: Node
      metadata: {name: "${{ nodes[0] }}", labels: {eraser.sh/cleanup.filter: "true"}}
  - use: steps/begin.steps.yaml
  - use: steps/in-order.steps.yaml
  - use: steps/running.steps.yaml
  - name: one-node-skipped
    expect:
      apiVersion: eraser.sh/v1
      kind: ImageJob
      status: {skipped: "${{ size(everyNode) - size(simulatedNodes) + 1 }}"}
  - use: steps/succeed.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
