description: an ImageJob runs once on each node, in whatever order it and its PodTemplate arrive
system: image-jobs
values:
  namespace: eraser-system
  # Counts each look that the job controller takes at a job, whatever comes of it.
  reconciles:
    name: controller_runtime_reconcile_total
    labels: {controller: imagejob-controller}
