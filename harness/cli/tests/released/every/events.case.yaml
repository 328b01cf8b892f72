steps:
  - {use: parts/order.steps.yaml, with: {line: get limitranges --watch --output=name}}
  - request: {verb: watch, resource: limitranges, code: 200, atLeast: 1}
  - hold: {resource: limitranges, namespace: "${{ namespace }}", at: events, skip: 1}
    as: late
  - create: {apiVersion: v1, kind: LimitRange, metadata: {name: first}}
  - create: {apiVersion: v1, kind: LimitRange, metadata: {name: second}}
  - release: {hold: late, code: 410}
  - request: {resource: limitranges, at: events, count: 1}
