apiVersion: zookeeper.pravega.io/v1beta1
kind: ZookeeperCluster
metadata: {name: ensemble}
spec:
  replicas: 1
  persistence: {reclaimPolicy: Delete}
