description: a restart of the operator changes no child
needs: feature/sample
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - children: {}
    as: made
  - expect: parts/sample.yaml
    as: before
  - stop: ${{ writes[0].request.process }}
  - start: {}
    as: started
  - name: reads-again
    request:
      verb: [list, watch]
      group: ${{ values.sample.apiVersion.split("/")[0] }}
      resource: "*"
      namespace: "*"
      since: started
  - request: {quiet: "${{ values.rest }}"}
  - name: children-unchanged
    children: {}
    sameAs: ${{ made }}
  - name: spec-unchanged
    expect: parts/sample.yaml
    where: object.metadata.generation == before.metadata.generation
  - use: parts/ready.steps.yaml
