description: when the leader is lost, another replica does the work, and the deposed one does none
needs: [feature/sample, feature/failover]
rows:
  - {name: killed}
  - {name: disconnected}
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - children: {}
    as: made
  - stop: {process: "${{ writes[0].request.process }}", replica: leader}
    signal: KILL
    if: row.name == "killed"
    as: deposed
  - disconnect: {process: "${{ writes[0].request.process }}", replica: leader}
    if: row.name == "disconnected"
    as: deposed
  - name: takes-over
    leader: ${{ writes[0].request.process }}
    as: successor
  - resume: {}
    if: row.name == "disconnected"
  - request: {quiet: "${{ values.rest }}"}
  - name: children-unchanged
    children: {}
    sameAs: ${{ made }}

  - delete: parts/sample.yaml
  - name: sample-goes
    absent: parts/sample.yaml
  - request: {quiet: "${{ values.rest }}"}
  # While the successor's writes are held, the work is there for a deposed leader to do.
  - hold: {verb: [create, update, patch], resource: "*", namespace: "*", replica: "${{ successor }}"}
    as: work
  - create: ${{ values.sample }}
  - request: {caught: work}
  - name: deposed-writes-nothing
    request:
      verb: [create, update, patch, delete, deletecollection]
      resource: "*"
      namespace: ${{ sample.metadata.?namespace.orValue("*") }}
      replica: ${{ deposed }}
      since: successor
      count: 0
      for: ${{ values.rest }}
  - release: work
  - use: parts/ready.steps.yaml
