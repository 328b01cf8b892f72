description: on request the sidecar does not hold the app back
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: [feature/no-wait]
steps:
  - use: parts/served.steps.yaml
  - name: no-hook
    create: parts/pod.yaml
    with: {labels: {serverless.fluid.io/inject: "true", fuse.sidecar.poststart.fluid.io/inject: "false"}}
    where: >-
      object.spec[values.sidecars][0].image == "localhost/fuse:data"
      && object.spec[values.sidecars][0].lifecycle.map(hook, hook) == ["preStop"]
