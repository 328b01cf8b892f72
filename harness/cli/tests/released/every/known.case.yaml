steps:
  - name: flaw
    expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: never-made}}
    timeout: 10ms
