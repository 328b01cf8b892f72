steps:
  - hold: {verb: create, resource: configmaps, subresource: "*", untilQuiet: 50ms, code: 503}
  - {use: parts/order.steps.yaml, with: {line: create configmap a}}
  - request: {verb: create, resource: configmaps, code: 503}
  - request: {quiet: 10ms}
