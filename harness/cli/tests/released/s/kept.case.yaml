needs: [feature/base]
rows: [{name: a}, {name: b}]
steps:
  - create: map.yaml
  - expect: parts/${{ row.name }}.yaml
