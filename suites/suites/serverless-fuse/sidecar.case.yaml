description: the runtime's FUSE container starts first, and holds the app back until it has mounted
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ row.?needs.orValue(["feature/inject"]) }}
rows:
  - {name: alluxio}
  - {name: jindo}
  - {name: goosefs, needs: [feature/goosefs]}
  - {name: juicefs, needs: [feature/juicefs]}
  - {name: thin, needs: [feature/thin]}
steps:
  - use: parts/served.steps.yaml
    with: {runtime: "${{ row.name }}"}
  - name: sidecar-first
    create: parts/pod.yaml
    where: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, c.image) == ["localhost/fuse:data", "app"]
      && object.spec[values.sidecars][0].name.startsWith("fluid-fuse")
      && object.spec[values.sidecars][0].?lifecycle.?postStart.hasValue()
