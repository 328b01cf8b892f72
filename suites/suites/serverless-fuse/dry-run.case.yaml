description: a dry run is injected, and leaves nothing behind
needs: [feature/preserve]
namespaceLabels: {fluid.io/enable-injection: "true"}
invariants:
  - name: no-side-effect
    never: {apiVersion: v1, kind: ConfigMap}
    # The cluster puts its CA into every namespace.
    where: '!object.metadata.name.endsWith(".crt")'
steps:
  - use: parts/served.steps.yaml
  - absent: {apiVersion: v1, kind: Pod}
