description: no field that was sent is lost
needs: ${{ ["feature/preserve"] + row.?needs.orValue([]) }}
namespaceLabels: {fluid.io/enable-injection: "true"}
rows:
  - name: long-standing
    spec:
      <<: &pod
        schedulerName: none
        containers:
          - &app {name: app, image: app, volumeMounts: [{name: input, mountPath: /data}]}
        volumes: [{name: input, persistentVolumeClaim: {claimName: data}}]
      nodeSelector: {pool: serverless}
      terminationGracePeriodSeconds: 0
      enableServiceLinks: false
      securityContext: {runAsUser: 1000, fsGroup: 2000}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
      containers:
        - <<: *app
          args: [--name, "größe \"1\""]
          env: [{name: MODE, value: train}]
          resources: {requests: {cpu: 250m}}
          lifecycle: {postStart: {exec: {command: [warm-up]}}}
  - {name: scheduling-gates, spec: {<<: *pod, schedulingGates: [{name: example.com/quota}]}}
  - {name: native-sidecar, spec: {<<: *pod, initContainers: [{name: proxy, image: proxy, restartPolicy: Always}]}}
  - {name: app-armor, spec: {<<: *pod, securityContext: {appArmorProfile: {type: RuntimeDefault}}}}
  # An older API server drops this field by itself.
  - {name: pod-resources, needs: [kubernetes/1.34], spec: {<<: *pod, resources: {limits: {memory: 1Gi}}}}
  - name: bidirectional-mount
    spec:
      <<: *pod
      containers:
        - <<: *app
          securityContext: {privileged: true}
          volumeMounts: [{name: input, mountPath: /data, mountPropagation: Bidirectional}]
steps:
  - use: parts/served.steps.yaml
  - name: nothing-lost
    create:
      apiVersion: v1
      kind: Pod
      metadata:
        name: app
        namespace: ${{ namespace }}
        labels: {serverless.fluid.io/inject: "true", team: vision}
        annotations: {example.com/note: kept}
      spec: ${{ row.spec }}
    where: >-
      differences(sent, object).filter(path, !path.contains("persistentVolumeClaim")) == []
      && object.spec[values.sidecars][0].image == "localhost/fuse:data"
