- name: ready
  if: type(values.ready) != string
  expect:
    apiVersion: ${{ values.sample.apiVersion }}
    kind: ${{ values.sample.kind }}
    metadata: {name: "${{ values.sample.metadata.name }}"}
    status: ${{ values.ready }}
- name: ready
  if: type(values.ready) == string
  expect: sample.yaml
  where: ${{ values.ready }}
