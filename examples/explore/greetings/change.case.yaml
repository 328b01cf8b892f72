description: a greeting is changed twice, and only `explore` looks at the last result
steps:
  - create: app.yaml
    with: {greeting: hello}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {greeting: hello}}
  - patch: app.yaml
    with: {greeting: good morning}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {greeting: good morning}}
  - patch: app.yaml
    with: {greeting: welcome}
