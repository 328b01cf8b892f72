description: the deletion of the sample's namespace comes to an end, and leaves nothing
needs: feature/sample
# A row with labels for its namespace never runs in one that `--namespace` has lent.
namespaceLabels: {seaworthy.dev/deleted-by-case: "true"}
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - skip: the sample is in no namespace
    if: "!has(sample.metadata.namespace)"
  - delete: {apiVersion: v1, kind: Namespace, metadata: {name: "${{ namespace }}"}}
  - name: namespace-goes
    absent: {apiVersion: v1, kind: Namespace, metadata: {name: "${{ namespace }}"}}
  - use: parts/nothing-left.steps.yaml
