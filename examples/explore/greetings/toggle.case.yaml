description: a greeting is turned off and on again
steps:
  - create: app.yaml
    with: {greeting: hello}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {greeting: hello}}
  - patch: app.yaml
    with: {greeting: "off"}
  - absent: {apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}
  - patch: app.yaml
    with: {greeting: hello}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {greeting: hello}}
