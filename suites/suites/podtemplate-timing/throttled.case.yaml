description: a job runs although the server first turns its template away
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
steps:
  - use: steps/begin.steps.yaml
  - fail:
      verb: create
      resource: podtemplates
      namespace: ${{ values.namespace }}
      code: 429
      retryAfter: 1
  - use: steps/in-order.steps.yaml
  - use: steps/finish.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
