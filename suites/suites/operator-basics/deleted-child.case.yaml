description: each child that is deleted comes back
needs: feature/sample
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - children: {except: "${{ values.unrepaired }}"}
    as: made
  - skip: the operator has made no child that it should repair
    if: size(made) == 0
  - name: ${{ item.kind }}
    use: parts/delete-if-present.steps.yaml
    each: ${{ made }}
    serial: true
  - use: parts/ready.steps.yaml
