apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: broker}
spec:
  replicas: 1
  persistence: {storage: 10Gi}
