apiVersion: yugabyte.com/v1alpha1
kind: YBCluster
metadata: {name: database}
spec:
  replicationFactor: 1
  master: {replicas: 1, storage: {size: 1Gi, storageClass: simulated}}
  tserver: {replicas: 1, storage: {count: 1, size: 1Gi, storageClass: simulated}}
