description: a set of one group becomes available, and then grows to two
steps:
  - create:
      apiVersion: leaderworkerset.x-k8s.io/v1
      kind: LeaderWorkerSet
      metadata: {name: model}
      spec:
        replicas: 1
        leaderWorkerTemplate:
          size: 2
          workerTemplate:
            spec: {containers: [{name: worker, image: worker}]}
  - expect: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, status: {readyReplicas: 1}}
  - patch: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: model}, spec: {replicas: 2}}
  - expect: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, status: {readyReplicas: 2}}
