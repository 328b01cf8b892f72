- get:
    apiVersion: ${{ item.apiVersion }}
    kind: ${{ item.kind }}
    metadata:
      name: ${{ item.metadata.name }}
      namespace: ${{ item.metadata.?namespace.orValue(namespace) }}
  as: before
- name: edit-changes-something
  patch: child.yaml
  json: ${{ args.edit }}
  where: 'before.exists(k, !(k in ["metadata", "status"]) && differences({k: before[k]}, object) != [])'
- name: edit-is-undone
  children: {}
  where: >-
    objects.exists(o, o.kind == item.kind && o.metadata.name == item.metadata.name
      && before.all(k, k in ["metadata", "status"] || differences({k: before[k]}, o) == []))
- request: {quiet: "${{ values.rest }}"}
