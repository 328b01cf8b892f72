steps:
  - kill: {verb: create, resource: configmaps, process: agent, at: reply}
    as: crash
  - {use: parts/order.steps.yaml, with: {line: create configmap a}}
  - request: {caught: crash}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
