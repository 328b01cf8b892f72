# Sets the label with which Eraser skips a node to `args.filter`, on each node that is not simulated.
- get: {apiVersion: v1, kind: Node}
  as: listedNodes
- each: ${{ listedNodes.filter(it, !("seaworthy.dev/simulated" in it.metadata.labels)) }}
  patch:
    apiVersion: v1
    kind: Node
    metadata:
      name: ${{ item.metadata.name }}
      labels: {eraser.sh/cleanup.filter: "${{ args.filter }}"}
