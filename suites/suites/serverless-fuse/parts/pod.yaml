# A serverless pod whose container `app` mounts the claim `dataset` as the volume `input`.
# `labels`, `annotations`, `initContainers`, `containers` and `volumes` replace those parts.
apiVersion: v1
kind: Pod
metadata:
  generateName: app-
  namespace: ${{ namespace }}
  labels: '${{ args.?labels.orValue({"serverless.fluid.io/inject": "true"}) }}'
  annotations: ${{ args.?annotations.orValue(null) }}
spec:
  # Admission is all that is judged, so no node is made to run a privileged container.
  schedulerName: none
  initContainers: ${{ args.?initContainers.orValue([]) }}
  containers: >-
    ${{ args.?containers.orValue(
        [{"name": "app", "image": "app", "volumeMounts": [{"name": "input", "mountPath": "/data"}]}]) }}
  volumes: >-
    ${{ args.?volumes.orValue(
        [{"name": "input", "persistentVolumeClaim": {"claimName": args.?dataset.orValue("data")} }]) }}
