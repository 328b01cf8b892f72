invariants:
  - always: {apiVersion: v1, kind: ConfigMap, metadata: {name: never-made}, data: {k: v}}
