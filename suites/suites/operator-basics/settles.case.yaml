description: once the sample is Ready, the operator stops writing
needs: feature/sample
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - name: stops-writing
    request:
      verb: [create, update, patch, delete, deletecollection]
      resource: "*"
      namespace: "*"
      since: rested
      count: 0
      for: ${{ values.silence }}
