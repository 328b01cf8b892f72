description: new pods follow a change to the DaemonSet
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
steps:
  - use: parts/served.steps.yaml
  - apply: parts/daemonset.yaml
    with: {name: data, runtime: "${{ values.runtimes.alluxio }}", given: {image: "localhost/fuse:next"}}
  - name: new-image
    create: parts/pod.yaml
    dryRun: true
    until: object.spec[values.sidecars][0].image == "localhost/fuse:next"
