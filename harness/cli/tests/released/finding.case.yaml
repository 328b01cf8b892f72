description: "image-list/one-list holds when we fail `create podtemplates`"
timeout: "15s"
alone: true
invariants:
  - name: one-job
    always:
      apiVersion: eraser.sh/v1
      kind: ImageJob
    where: "size(objects) <= 1"
steps:
  - request:
      quiet: "250ms"
  - fail:
      code: 500
      group: ""
      namespace: eraser-system
      resource: podtemplates
      verb: create
  - create:
      apiVersion: eraser.sh/v1
      kind: ImageList
      metadata:
        name: imagelist
      spec:
        images: [unused]
  - name: job-starts
    expect:
      apiVersion: eraser.sh/v1
      kind: ImageJob
      status:
        phase: Running
  - request:
      quiet: "250ms"
