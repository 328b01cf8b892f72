- delete: child.yaml
- name: comes-back
  children: {}
  where: >-
    objects.exists(o, o.kind == item.kind && o.metadata.uid != item.metadata.uid
      && o.metadata.?generateName.orValue(o.metadata.name)
        == item.metadata.?generateName.orValue(item.metadata.name)
      && (o.metadata.name == item.metadata.name
        || !made.exists(old, old.metadata.uid == o.metadata.uid)))
# What the operator still does about this child could repair the next one by chance.
- request: {quiet: "${{ values.rest }}"}
