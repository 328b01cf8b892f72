steps:
  - fail: {verb: create, resource: configmaps, name: a, code: 429, retryAfter: 0, times: 2}
  - fail: {verb: create, resource: configmaps, name: b, applied: true}
  - use: parts/order.steps.yaml
    each: [a, b]
    with: {line: "create configmap ${{ item }}"}
  - request: {verb: create, resource: configmaps, name: a, count: 3}
  - request: {verb: create, resource: configmaps, name: b, code: 500}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}
