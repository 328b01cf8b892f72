description: a cluster gets its StatefulSet
# The operator would try to log in to a pod that runs.
pods: pending
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: store-rs0}}
