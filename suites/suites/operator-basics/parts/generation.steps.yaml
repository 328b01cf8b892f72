description: "`args.isCurrent` is a CEL test that the sample's status claims its present generation"
steps:
  - name: current
    expect: sample.yaml
    where: ${{ args.isCurrent }}
  - use: change.steps.yaml
    if: row.name == "changed"
