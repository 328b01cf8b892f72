description: a cluster that is deleted loses its volume, and can be made again
pods: pending
steps:
  - create: cluster.yaml
  - expect: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: mongod-data-store-rs0-0}}
  - delete: {apiVersion: psmdb.percona.com/v1-7-0, kind: PerconaServerMongoDB, metadata: {name: store}}
  - absent: {apiVersion: psmdb.percona.com/v1-7-0, kind: PerconaServerMongoDB, metadata: {name: store}}
  - absent: {apiVersion: v1, kind: Pod}
  - absent: {apiVersion: v1, kind: PersistentVolumeClaim}
  - create: cluster.yaml
  - expect: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: mongod-data-store-rs0-0}}
