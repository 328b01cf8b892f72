description: >-
  Creates the sample and waits until the operator is done with it. It keeps the object as `sample`,
  and the operator's writes to it as `writes`.
steps:
  - skip: the sample names a namespace; leave that out, since each row has its own
    if: has(values.sample.metadata.namespace)
  - create: ${{ values.prerequisites }}
    if: size(values.prerequisites) > 0
  - create: ${{ values.sample }}
    as: sample
  - use: ready.steps.yaml
  - name: reconciles
    request:
      verb: [update, patch]
      group: ${{ values.sample.apiVersion.split("/")[0] }}
      resource: "*"
      namespace: "*"
      name: ${{ values.sample.metadata.name }}
    as: writes
  - request: {quiet: "${{ values.rest }}"}
    as: rested
