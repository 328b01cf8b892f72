description: a ConfigMap has the <wanted> value
rows: [{name: right, wanted: new}, {name: wrong, wanted: other}]
steps:
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: old}}
  - patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: new}}
  - name: the value
    expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: "${{ row.wanted }}"}}
    timeout: 200ms
