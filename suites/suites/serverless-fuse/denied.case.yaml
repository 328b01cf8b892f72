description: a pod whose sidecar cannot be made is denied, with the cause
needs: [feature/fail-closed]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - {name: not-bound, without: binding, control: jindo}
  - {name: no-runtime, without: runtime, control: jindo, message: '.data.fluid.io "data" not found'}
  - {name: no-claim, claim: no-such-claim, control: jindo, message: no-such-claim}
  - {name: no-volume, without: volume, control: alluxio, message: -data" not found}
  - {name: no-daemonset, without: daemonset, control: alluxio, message: '"data-fuse" not found'}
steps:
  - use: parts/dataset.steps.yaml
    with: ${{ row }}
  # Once the webhook serves a younger dataset, a denial is not its cache's doing.
  - use: parts/served.steps.yaml
    with: {dataset: control, runtime: "${{ row.control }}"}
  - name: denied
    create: parts/pod.yaml
    with: {dataset: '${{ row.?claim.orValue("data") }}'}
    rejected:
      by: ${{ values.webhook }}
      message: ${{ row.?message.orValue(values.notBound) }}
