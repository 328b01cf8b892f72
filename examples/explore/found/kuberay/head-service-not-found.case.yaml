description: "kuberay/scale holds when we let the watch lag from `ADDED of services ray-head-svc`"
alone: true
invariants:
  - name: no-new-error
    never:
      log:
        matches: "unable.*to.*find.*head.*service.*cluster.*name.*ray.*filter.*labels.*map.*ray.*io.*cluster.*ray.*ray"
steps:
  - request:
      quiet: "250ms"
  - hold:
      at: events
      group: ""
      name: ray-head-svc
      resource: services
      times: 1
      untilQuiet: "250ms"
    where: "request.event == \"ADDED\""
  - create:
      apiVersion: ray.io/v1
      kind: RayCluster
      metadata:
        name: ray
      spec:
        headGroupSpec:
          template:
            spec:
              containers:
                - name: head
                  image: ray
        workerGroupSpecs:
          - groupName: small
            replicas: 2
            minReplicas: 0
            maxReplicas: 5
            template:
              spec:
                containers:
                  - name: worker
                    image: ray
  - expect:
      apiVersion: ray.io/v1
      kind: RayCluster
      status:
        state: ready
        readyWorkerReplicas: 2
  - request:
      quiet: "250ms"
