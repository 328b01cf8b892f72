description: a webhook that is called again on its own output adds nothing more
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
steps:
  - use: parts/served.steps.yaml
  - expect:
      apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata: {name: "${{ values.configuration }}"}
    as: original
  # The same server once more, for this namespace only. Configurations are called in order of name.
  - create:
      apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata: {name: "0-${{ namespace }}"}
      webhooks:
        - name: again.seaworthy.dev
          admissionReviewVersions: [v1]
          sideEffects: None
          reinvocationPolicy: IfNeeded
          clientConfig: ${{ original.webhooks[0].clientConfig }}
          namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "${{ namespace }}"}
          rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  - name: second-call-in-effect
    create: parts/pod.yaml
    with: {dataset: no-such-claim}
    dryRun: true
    rejected: {by: again.seaworthy.dev, message: no-such-claim}
    until: rejected
  - name: one-sidecar
    create: parts/pod.yaml
    where: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, c.image) == ["localhost/fuse:data", "app"]
