description: a cluster that is deleted loses its volume, and can be made again
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: ensemble}, status: {readyReplicas: 1}}
  - delete: cluster.yaml
  - absent: {apiVersion: v1, kind: Pod, metadata: {name: ensemble-0}}
  - absent: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-ensemble-0}}
  - absent: {apiVersion: zookeeper.pravega.io/v1beta1, kind: ZookeeperCluster, metadata: {name: ensemble}}
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: ensemble}, status: {readyReplicas: 1}}
