description: a pod that does not ask for a sidecar, or has had its turn, is left as it is
needs: [feature/preserve]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - {name: no-label, labels: {app: reader}}
  - {name: label-false, labels: {serverless.fluid.io/inject: "false"}}
  - {name: opted-out, labels: {serverless.fluid.io/inject: "true", fluid.io/enable-injection: "false"}}
  - {name: already-done, labels: {serverless.fluid.io/inject: "true", done.sidecar.fluid.io/inject: "true"}}
steps:
  # Jindo, so that a fault in another runtime's injection does not hide these answers.
  - use: parts/served.steps.yaml
    with: {runtime: jindo}
  - name: no-sidecar
    create: parts/pod.yaml
    with: ${{ row }}
    dryRun: true
    where: >-
      differences(sent, object) == []
      && object.spec.containers.size() == 1 && !has(object.spec.initContainers)
  - name: nothing-added
    create: parts/pod.yaml
    with: ${{ row }}
    dryRun: true
    where: >-
      !has(object.spec.affinity) && object.metadata.labels == row.labels
      && object.spec.containers[0].volumeMounts.filter(m, has(m.mountPropagation)) == []
