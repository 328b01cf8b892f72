description: "lws/scale holds when we let the watch lag from `MODIFIED of pods model-1`"
alone: true
steps:
  - request:
      quiet: "250ms"
  - hold:
      at: events
      group: ""
      name: model-1
      resource: pods
      times: 1
      untilQuiet: "250ms"
    where: "request.event == \"MODIFIED\""
  - create:
      apiVersion: leaderworkerset.x-k8s.io/v1
      kind: LeaderWorkerSet
      metadata:
        name: model
      spec:
        replicas: 1
        leaderWorkerTemplate:
          size: 2
          workerTemplate:
            spec:
              containers:
                - name: worker
                  image: worker
  - expect:
      apiVersion: leaderworkerset.x-k8s.io/v1
      kind: LeaderWorkerSet
      status:
        readyReplicas: 1
  - patch:
      apiVersion: leaderworkerset.x-k8s.io/v1
      kind: LeaderWorkerSet
      metadata:
        name: model
      spec:
        replicas: 2
  - expect:
      apiVersion: leaderworkerset.x-k8s.io/v1
      kind: LeaderWorkerSet
      status:
        readyReplicas: 2
  - request:
      quiet: "250ms"
