description: a job whose template came first completes, and logs no missing template
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
invariants:
  - name: no-error-logged
    never: {log: "reconcile new: PodTemplate"}
steps:
  - use: steps/begin.steps.yaml
  - use: steps/in-order.steps.yaml
  - use: steps/finish.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
