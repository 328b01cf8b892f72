description: a VolumeAttachment that no pod uses takes a place, or not, as the scheduler says
needs: [simulated-nodes, feature/volume-limits]
nodes: 1
steps:
  - apply: parts/csinode.yaml
    with: {limits: {a: 1}}
  - use: parts/volume.steps.yaml
    with: {name: unused, driver: a}
  - create:
      apiVersion: storage.k8s.io/v1
      kind: VolumeAttachment
      metadata: {name: "${{ namespace }}"}
      spec:
        attacher: a.example.com
        nodeName: ${{ nodes[0] }}
        source: {persistentVolumeName: "${{ namespace }}-unused"}
  - use: parts/pod.steps.yaml
    with: {name: first, outcome: "${{ values.countsAttachments ? 'full' : 'bound' }}"}
