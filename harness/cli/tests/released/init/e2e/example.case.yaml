# yaml-language-server: $schema=.schemas/case.json
description: a Deployment gets as many ready pods as it asks for
# The case runs once for each row, each time in a fresh namespace.
rows:
  - {name: one, replicas: 1}
  - {name: three, replicas: 3}
# These hold at every moment of the case, not only at its end.
invariants:
  - always: {apiVersion: v1, kind: Pod}
    where: size(objects) <= row.replicas
steps:
  - create:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: ${{ row.replicas }}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: registry.k8s.io/pause:3.10}]}
  - expect:
      apiVersion: v1
      kind: Pod
      status:
        conditions: [{type: Ready, status: "True"}]
    count: ${{ row.replicas }}
