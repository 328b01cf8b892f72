description: a misspelt platform is denied, and does not yield a pod with no sidecar
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: [feature/platform]
steps:
  - use: parts/served.steps.yaml
  - name: denied
    create: parts/pod.yaml
    with: {annotations: {serverless.fluid.io/platform: unprivilegd}}
    rejected: {by: "${{ values.webhook }}", message: unprivilegd}
