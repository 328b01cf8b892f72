description: each kind of install entry has made its objects
alone: true
steps:
  - expect:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: agent, namespace: default}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: overlay-base, namespace: "*"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: charted, namespace: default}, data: {colour: teal}}
