description: a cluster grows, and is then asked to shrink below its replication factor
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: yb-tserver}, status: {readyReplicas: 1}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec: {replicationFactor: 2, tserver: {replicas: 2}}
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: yb-tserver}, status: {readyReplicas: 2}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec: {tserver: {replicas: 1}}
