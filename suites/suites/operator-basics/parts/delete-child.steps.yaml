- delete: child.yaml
- name: comes-back
  children: {}
  includes:
    kind: ${{ item.kind }}
    metadata: >-
      ${{ has(item.metadata.generateName)
        ? {"generateName": item.metadata.generateName} : {"name": item.metadata.name} }}
  where: >-
    objects.exists(o, o.kind == item.kind && !present.exists(old, old.metadata.uid == o.metadata.uid)
      && o.metadata.?generateName.orValue(o.metadata.name)
        == item.metadata.?generateName.orValue(item.metadata.name))
# What the operator still does about this child could repair the next one by chance.
- request: {quiet: "${{ values.rest }}"}
