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
  includes:
    kind: ${{ before.kind }}
    metadata: {name: "${{ before.metadata.name }}"}
    ${{ item }}: ${{ before[item] }}
  each: ${{ before.filter(k, !(k in ["apiVersion", "kind", "metadata", "status"])) }}
- request: {quiet: "${{ values.rest }}"}
