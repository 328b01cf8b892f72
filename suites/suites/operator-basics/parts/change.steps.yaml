- hold: {verb: [create, update, patch, delete], resource: "*", subresource: "", namespace: "*"}
  where: >-
    request.name != sample.metadata.name || request.group != sample.apiVersion.split("/")[0]
  as: work
- name: change-changes-something
  patch:
    apiVersion: ${{ values.sample.apiVersion }}
    kind: ${{ values.sample.kind }}
    metadata: {name: "${{ values.sample.metadata.name }}"}
    spec: ${{ values.change }}
  where: object.metadata.generation > now.metadata.generation
- request: {caught: work}
- name: not-ahead
  absent:
    apiVersion: ${{ values.sample.apiVersion }}
    kind: ${{ values.sample.kind }}
    metadata: {name: "${{ values.sample.metadata.name }}"}
    status: '${{ type(values.ready) == string ? {} : values.ready }}'
  where: '(${{ args.isCurrent }}) && (${{ type(values.ready) == string ? values.ready : "true" }})'
  for: ${{ values.rest }}
  timeout: 0s
- release: work
- name: catches-up
  expect: sample.yaml
  where: ${{ args.isCurrent }}
- use: ready.steps.yaml
