description: a dataset that is made again with another runtime gets that runtime's sidecar
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
steps:
  - use: parts/served.steps.yaml
  - delete: &parts
      - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: data-fuse}}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}
      - {apiVersion: v1, kind: PersistentVolume, metadata: {name: "${{ namespace }}-data"}}
      - {apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: data}}
      - {apiVersion: data.fluid.io/v1alpha1, kind: AlluxioRuntime, metadata: {name: data}}
  - absent: *parts
  - use: parts/dataset.steps.yaml
    with: {runtime: jindo, image: "localhost/fuse:again"}
  - use: parts/served.steps.yaml
    with: {dataset: control, runtime: jindo}
  - name: new-sidecar
    create: parts/pod.yaml
    where: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, c.image) == ["localhost/fuse:again", "app"]
