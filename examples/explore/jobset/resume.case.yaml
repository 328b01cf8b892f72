description: a suspended JobSet is resumed, and completes with its Job
pods: succeeded
steps:
  - create:
      apiVersion: jobset.x-k8s.io/v1alpha2
      kind: JobSet
      metadata: {name: train}
      spec:
        suspend: true
        replicatedJobs:
          - name: workers
            replicas: 1
            template:
              spec:
                parallelism: 1
                completions: 1
                template:
                  spec: {containers: [{name: worker, image: worker}]}
  - expect: {apiVersion: batch/v1, kind: Job, spec: {suspend: true}}
  - patch: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train}, spec: {suspend: false}}
  - expect: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, status: {terminalState: Completed}}
