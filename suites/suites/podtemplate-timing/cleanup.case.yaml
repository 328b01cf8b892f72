description: each node gets one pod that the template owns, and a completed job leaves nothing
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
steps:
  - use: steps/begin.steps.yaml
  - use: steps/in-order.steps.yaml
  - use: steps/running.steps.yaml
  - expect:
      apiVersion: v1
      kind: PodTemplate
      metadata: {name: "${{ job.metadata.name }}", namespace: "${{ values.namespace }}"}
    as: template
  - name: one-pod-on-each-node
    each: ${{ simulatedNodes }}
    expect:
      apiVersion: v1
      kind: Pod
      metadata:
        namespace: ${{ values.namespace }}
        ownerReferences: [{kind: PodTemplate, uid: "${{ template.metadata.uid }}"}]
      spec: {nodeName: "${{ item.metadata.name }}"}
    count: 1
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${{ template.template.spec.volumes[0].configMap.name }}
        namespace: ${{ values.namespace }}
    as: images
  - use: steps/succeed.steps.yaml
  - name: nothing-is-left
    # The garbage collector looks for new kinds every 30 s, and the job may own the ConfigMap.
    timeout: 90s
    absent:
      - {apiVersion: eraser.sh/v1, kind: ImageJob, metadata: {name: "${{ job.metadata.name }}"}}
      - apiVersion: v1
        kind: PodTemplate
        metadata: {name: "${{ job.metadata.name }}", namespace: "${{ values.namespace }}"}
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${{ images.metadata.name }}", namespace: "${{ values.namespace }}"}
      - apiVersion: v1
        kind: Pod
        metadata: {namespace: "${{ values.namespace }}", labels: {eraser.sh/type: manual}}
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
