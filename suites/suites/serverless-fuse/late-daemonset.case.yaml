description: a Job that comes before the DaemonSet waits for it, and then gets its sidecar
needs: [feature/fail-closed]
namespaceLabels: {fluid.io/enable-injection: "true"}
invariants:
  - name: no-pod-without-sidecar
    never: {apiVersion: v1, kind: Pod}
    where: object.spec.volumes.exists(v, has(v.persistentVolumeClaim))
steps:
  - use: parts/dataset.steps.yaml
    with: {without: daemonset}
  - use: parts/served.steps.yaml
    with: {dataset: control}
  - create:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: reader}
      spec:
        template:
          metadata:
            labels: {serverless.fluid.io/inject: "true"}
          spec:
            schedulerName: none
            restartPolicy: Never
            containers: [{name: app, image: app, volumeMounts: [{name: input, mountPath: /data}]}]
            volumes: [{name: input, persistentVolumeClaim: {claimName: data}}]
  - name: job-held-back
    seen: {apiVersion: v1, kind: Event, reason: FailedCreate, involvedObject: {kind: Job}}
    where: object.message.contains('"data-fuse" not found')
  - create: parts/daemonset.yaml
    with: {name: data, runtime: "${{ values.runtimes.alluxio }}", given: {}}
  # The Job controller doubles its pause after each refusal.
  - name: job-recovers
    timeout: 60s
    expect: {apiVersion: v1, kind: Pod}
    where: object.spec[values.sidecars][0].image == "localhost/fuse:data"
