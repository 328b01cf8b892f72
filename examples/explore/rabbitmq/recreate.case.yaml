description: a cluster that is deleted can be made again
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: broker-server}, status: {readyReplicas: 1}}
  - delete: cluster.yaml
  - absent: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, metadata: {name: broker}}
  - absent: {apiVersion: v1, kind: Pod, metadata: {name: broker-server-0}}
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: broker-server}, status: {readyReplicas: 1}}
