description: the UI of the tablet servers is turned on, off and on again
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: yb-tserver}, status: {readyReplicas: 1}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec: {tserver: {tserverUIPort: 9000}}
  - expect: {apiVersion: v1, kind: Service, metadata: {name: yb-tserver-ui}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec: {tserver: {tserverUIPort: null}}
  - absent: {apiVersion: v1, kind: Service, metadata: {name: yb-tserver-ui}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec: {tserver: {tserverUIPort: 7000}}
  - expect: {apiVersion: v1, kind: Service, metadata: {name: yb-tserver-ui}}
