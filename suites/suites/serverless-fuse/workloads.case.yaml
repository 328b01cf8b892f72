description: pods that a controller makes are injected too
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - name: job
    apiVersion: batch/v1
    kind: Job
    pods: 1
    spec:
      template:
        metadata: &metadata
          labels: &labels {serverless.fluid.io/inject: "true"}
        spec:
          <<: &pod
            schedulerName: none
            containers: [{name: app, image: app, volumeMounts: [{name: input, mountPath: /data}]}]
            volumes: [{name: input, persistentVolumeClaim: {claimName: data}}]
          restartPolicy: Never
  - name: deployment
    apiVersion: apps/v1
    kind: Deployment
    pods: 3
    spec: {replicas: 3, selector: {matchLabels: *labels}, template: {metadata: *metadata, spec: *pod}}
  - name: statefulset
    apiVersion: apps/v1
    kind: StatefulSet
    pods: 2
    spec:
      replicas: 2
      podManagementPolicy: Parallel
      selector: {matchLabels: *labels}
      template: {metadata: *metadata, spec: *pod}
invariants:
  - name: no-pod-without-sidecar
    never: {apiVersion: v1, kind: Pod}
    where: object.spec.volumes.exists(v, has(v.persistentVolumeClaim))
steps:
  - use: parts/served.steps.yaml
  - create: {apiVersion: "${{ row.apiVersion }}", kind: "${{ row.kind }}", metadata: {name: reader}, spec: "${{ row.spec }}"}
  - name: pods-injected
    expect: {apiVersion: v1, kind: Pod}
    where: object.spec[values.sidecars][0].image == "localhost/fuse:data"
    count: ${{ row.pods }}
