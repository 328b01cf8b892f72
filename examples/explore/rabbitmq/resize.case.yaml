description: the storage of a cluster grows
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: broker-server}, status: {readyReplicas: 1}}
  - patch:
      apiVersion: rabbitmq.com/v1beta1
      kind: RabbitmqCluster
      metadata: {name: broker}
      spec: {persistence: {storage: 15Gi}}
  - expect:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: broker-server}
      spec: {volumeClaimTemplates: [{spec: {resources: {requests: {storage: 15Gi}}}}]}
      status: {readyReplicas: 1}
