description: a cluster grows, and is then asked to shrink
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: broker-server}, status: {readyReplicas: 1}}
  - patch:
      apiVersion: rabbitmq.com/v1beta1
      kind: RabbitmqCluster
      metadata: {name: broker}
      spec: {replicas: 3}
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: broker-server}, status: {readyReplicas: 3}}
  - patch:
      apiVersion: rabbitmq.com/v1beta1
      kind: RabbitmqCluster
      metadata: {name: broker}
      spec: {replicas: 2}
