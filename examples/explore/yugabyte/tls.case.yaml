description: TLS is turned on, off and on again
steps:
  - create: cluster.yaml
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: yb-tserver}, status: {readyReplicas: 1}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec:
        tls:
          enabled: true
          rootCA: ${{ values.rootCA }}
  - expect: {apiVersion: v1, kind: Secret, metadata: {name: yb-tserver-yugabyte-tls-cert}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec: {tls: {enabled: false}}
  - absent: {apiVersion: v1, kind: Secret, metadata: {name: yb-tserver-yugabyte-tls-cert}}
  - patch:
      apiVersion: yugabyte.com/v1alpha1
      kind: YBCluster
      metadata: {name: database}
      spec: {tls: {enabled: true}}
  - expect: {apiVersion: v1, kind: Secret, metadata: {name: yb-tserver-yugabyte-tls-cert}}
