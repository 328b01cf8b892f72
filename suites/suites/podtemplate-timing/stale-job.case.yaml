description: a controller that has not seen its own write starts no pod twice
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
steps:
  - use: steps/begin.steps.yaml
  - hold: {resource: imagejobs, at: events}
    where: object.?status.?phase.orValue("") == "Running"
    as: ownWrite
  - use: steps/in-order.steps.yaml
  - use: steps/running.steps.yaml
  # The pods wake the controller, to which the job is still new.
  - name: repeat-is-refused
    request: {verb: [update, patch], resource: imagejobs, subresource: status, code: 409}
  - release: ownWrite
  - use: steps/succeed.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
