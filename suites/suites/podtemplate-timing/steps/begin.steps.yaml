# A case decides how each pod ends, which it can do only on a simulated node.
- use: real-nodes.steps.yaml
  with: {filter: "true"}
# A failed job is kept for a day and its template for good, and Eraser would count their pods.
- name: earlier-jobs-removed
  run: [kubectl, delete, "imagejobs,podtemplates", --all, --namespace, "${{ values.namespace }}"]
- absent:
    apiVersion: v1
    kind: Pod
    metadata: {namespace: "${{ values.namespace }}", labels: {eraser.sh/type: manual}}
# A job covers the cluster's other nodes as well as the case's.
- expect: {apiVersion: v1, kind: Node}
  all: true
  as: everyNode
- expect: {apiVersion: v1, kind: Node, metadata: {labels: {seaworthy.dev/simulated: "true"}}}
  all: true
  as: simulatedNodes
