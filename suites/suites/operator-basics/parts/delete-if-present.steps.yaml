description: the repair of an earlier child may have removed or replaced this `item`
steps:
  - children: {}
    as: present
  - use: delete-child.steps.yaml
    each: ${{ present.filter(o, o.kind == item.kind && o.metadata.name == item.metadata.name) }}
