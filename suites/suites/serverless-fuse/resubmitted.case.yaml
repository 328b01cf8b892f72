description: a pod that was injected, and is sent again or relabelled, keeps its one sidecar
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
steps:
  - use: parts/served.steps.yaml
  - name: marked-done
    create: parts/pod.yaml
    where: object.metadata.labels["done.sidecar.fluid.io/inject"] == "true"
    as: first
  - name: copy-unchanged
    create:
      apiVersion: v1
      kind: Pod
      metadata: {name: copy, namespace: "${{ namespace }}", labels: "${{ first.metadata.labels }}"}
      spec: ${{ first.spec }}
    where: object.spec == first.spec
  - name: update-unchanged
    patch:
      apiVersion: v1
      kind: Pod
      metadata: {name: "${{ first.metadata.name }}", labels: {stage: two}}
    where: object.spec == first.spec && object.metadata.labels.stage == "two"
