description: "lws/scale holds when we apply `create controllerrevisions model-978b6b8dd-1` but report failure"
alone: true
steps:
  - request:
      quiet: "250ms"
  - fail:
      applied: true
      code: 500
      group: apps
      name: model-978b6b8dd-1
      resource: controllerrevisions
      verb: create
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
  - count: 4
    expect:
      apiVersion: apps/v1
      kind: ControllerRevision
      metadata:
        namespace: "${{ namespace }}"
    name: "end state has 4 of ControllerRevision"
  - count: 3
    expect:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        namespace: "${{ namespace }}"
    name: "end state has 3 of StatefulSet"
  - count: 1
    expect:
      apiVersion: v1
      kind: Service
      metadata:
        namespace: "${{ namespace }}"
    name: "end state has 1 of Service"
