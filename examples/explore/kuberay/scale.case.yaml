description: a cluster with two workers becomes ready, and then shrinks to one
steps:
  - create:
      apiVersion: ray.io/v1
      kind: RayCluster
      metadata: {name: ray}
      spec:
        headGroupSpec:
          template:
            spec: {containers: [{name: head, image: ray}]}
        workerGroupSpecs:
          - groupName: small
            replicas: 2
            minReplicas: 0
            maxReplicas: 5
            template: &worker
              spec: {containers: [{name: worker, image: ray}]}
  - expect: {apiVersion: ray.io/v1, kind: RayCluster, status: {state: ready, readyWorkerReplicas: 2}}
  - patch:
      apiVersion: ray.io/v1
      kind: RayCluster
      metadata: {name: ray}
      spec:
        workerGroupSpecs: [{groupName: small, replicas: 1, minReplicas: 0, maxReplicas: 5, template: *worker}]
  - expect: {apiVersion: ray.io/v1, kind: RayCluster, status: {state: ready, readyWorkerReplicas: 1}}
