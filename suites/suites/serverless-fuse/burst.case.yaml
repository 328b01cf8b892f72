description: a dataset's first pods can all come at once
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
steps:
  - use: parts/dataset.steps.yaml
  # Through another dataset, since the first injection of this one is what is tested.
  - use: parts/served.steps.yaml
    with: {dataset: control}
  - name: all-admitted
    each: 16
    create: parts/pod.yaml
    where: object.spec[values.sidecars][0].image == "localhost/fuse:data"
