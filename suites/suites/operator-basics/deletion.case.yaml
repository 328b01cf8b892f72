description: when the sample is deleted, all that the operator made for it goes
needs: feature/sample
rows:
  - {name: running, down: false}
  - {name: down, down: true}
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - stop: ${{ writes[0].request.process }}
    if: row.down
  - delete: parts/sample.yaml
  - start: {}
    if: row.down
  - name: sample-goes
    absent: parts/sample.yaml
  - delete: ${{ values.prerequisites }}
    if: size(values.prerequisites) > 0
  - use: parts/nothing-left.steps.yaml
