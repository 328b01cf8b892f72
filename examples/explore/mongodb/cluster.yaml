apiVersion: psmdb.percona.com/v1-7-0
kind: PerconaServerMongoDB
metadata: {name: store, finalizers: [delete-psmdb-pvc]}
spec:
  crVersion: 1.7.0
  image: mongodb
  secrets: {users: store-users}
  # Otherwise it asks a service of Percona's which version to run.
  upgradeOptions: {apply: disabled}
  replsets:
    - name: rs0
      size: 4
      arbiter: {enabled: "${{ args.?arbiter.orValue(false) }}", size: 1}
      volumeSpec: {persistentVolumeClaim: {resources: {requests: {storage: 1Gi}}}}
