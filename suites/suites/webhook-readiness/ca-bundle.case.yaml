description: a damaged CA bundle is put back, and the webhook is reached again
needs: [feature/repair]
alone: true
timeout: 30s
rows:
  # Applying a release's manifests again can do the first two.
  - {name: emptied, role: mutating, kind: Mutating, webhook: mresourceflavor.kb.io, bundle: ""}
  - {name: placeholder, role: validating, kind: Validating, webhook: vresourceflavor.kb.io, bundle: Cg==}
  - {name: another-ca, role: mutating, kind: Mutating, webhook: mresourceflavor.kb.io}
steps:
  - expect: &configuration
      apiVersion: admissionregistration.k8s.io/v1
      kind: ${{ row.kind }}WebhookConfiguration
      metadata: {name: "${{ values[row.role] }}"}
    as: before
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}}
    as: root
  - name: damaged
    apply:
      <<: *configuration
      webhooks:
        - name: ${{ row.webhook }}
          clientConfig:
            caBundle: ${{ row.?bundle.orValue(base64.encode(bytes(root.data["ca.crt"]))) }}
    where: object.webhooks != before.webhooks
  - name: repaired
    expect: *configuration
    where: object.webhooks == before.webhooks
  # The API server reads the configuration from a cache, so this write alone may be repeated.
  - name: reached
    create: parts/flavor.yaml
    dryRun: true
    until: '"kueue.x-k8s.io/resource-in-use" in object.metadata.finalizers'
  - name: serving
    use: parts/serving.steps.yaml
