description: "rabbitmq/resize holds when we let the watch lag from `ADDED of statefulsets broker-server`"
alone: true
invariants:
  - name: no-new-error
    never:
      log:
        matches: "StatefulSet.*apps.*broker.*server.*not.*found"
steps:
  - request:
      quiet: "250ms"
  - hold:
      at: events
      group: apps
      name: broker-server
      resource: statefulsets
      times: 1
      untilQuiet: "250ms"
    where: "request.event == \"ADDED\""
  - create: "../../rabbitmq/cluster.yaml"
  - expect:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: broker-server
      status:
        readyReplicas: 1
  - request:
      quiet: "250ms"
