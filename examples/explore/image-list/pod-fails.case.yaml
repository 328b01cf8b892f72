description: an ImageList whose pod fails reports that
timeout: 15s
steps:
  - create:
      apiVersion: eraser.sh/v1
      kind: ImageList
      metadata: {name: imagelist}
      spec: {images: [unused]}
  - name: pod-starts
    expect:
      apiVersion: v1
      kind: Pod
      metadata: &pods {namespace: eraser-system, labels: {eraser.sh/type: manual}}
      status: {phase: Running}
  - patch:
      apiVersion: v1
      kind: Pod
      metadata:
        <<: *pods
        annotations: {seaworthy.dev/pod-outcome: failed}
  - name: list-reports
    expect: {apiVersion: eraser.sh/v1, kind: ImageList, status: {success: 0, failed: 1}}
