description: an ImageList is run on the node, and reports it
timeout: 15s
invariants:
  - name: one-job
    always: {apiVersion: eraser.sh/v1, kind: ImageJob}
    where: size(objects) <= 1
steps:
  - create:
      apiVersion: eraser.sh/v1
      kind: ImageList
      metadata: {name: imagelist}
      spec: {images: [unused]}
  - name: job-starts
    expect: {apiVersion: eraser.sh/v1, kind: ImageJob, status: {phase: Running}}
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
        annotations: {seaworthy.dev/pod-outcome: succeeded}
  - name: list-reports
    expect: {apiVersion: eraser.sh/v1, kind: ImageList, status: {success: 1, failed: 0}}
