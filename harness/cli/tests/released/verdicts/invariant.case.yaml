invariants:
  - name: at most one
    always: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {counted: "yes"}}}
    where: size(objects) <= 1
steps:
  - create:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {counted: "yes"}}}
  - create:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {counted: "yes"}}}
