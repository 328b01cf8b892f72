# Working queues, with the args of cluster-queue.yaml.
- apply: [flavor.yaml, cluster-queue.yaml, local-queue.yaml]
  with: ${{ args }}
- name: queue-is-active
  expect:
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
    metadata: {name: main}
    status:
      conditions: [{type: Active, status: "True"}]
