description: a Site gets a page in the colour of its theme
steps:
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: autumn}, data: {colour: red}}
  - create:
      apiVersion: reference.seaworthy.dev/v1
      kind: Site
      metadata: {name: shop}
      spec: {theme: autumn, columns: 2}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {colour: red}}
