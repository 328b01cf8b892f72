description: "rabbitmq/resize holds when we kill operator after `create statefulsets broker-server #2`"
alone: true
steps:
  - request:
      quiet: "250ms"
  - kill:
      at: reply
      group: apps
      name: broker-server
      process: operator
      releaseLease: true
      resource: statefulsets
      skip: 1
      verb: create
  - create: "../../rabbitmq/cluster.yaml"
  - expect:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: broker-server
      status:
        readyReplicas: 1
  - patch:
      apiVersion: rabbitmq.com/v1beta1
      kind: RabbitmqCluster
      metadata:
        name: broker
      spec:
        persistence:
          storage: "15Gi"
  - expect:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: broker-server
      spec:
        volumeClaimTemplates:
          - spec:
              resources:
                requests:
                  storage: "15Gi"
      status:
        readyReplicas: 1
  - request:
      quiet: "250ms"
  - expect:
      apiVersion: rabbitmq.com/v1beta1
      kind: RabbitmqCluster
      metadata:
        name: broker
        namespace: "${{ namespace }}"
    name: "end state has the usual status.conditions[ReconcileSuccess].reason in RabbitmqCluster broker"
    where: "object.?status.?conditions.orValue([]).filter(it, it[\"type\"] == \"ReconcileSuccess\")[?0].?reason.orValue(null) == \"FailedCLICommand\""
