# The controller gets the template before the job, so no luck is left in what follows.
- hold: {resource: imagejobs, at: events}
  where: request.event == "ADDED"
  as: newJob
- if: "!has(args.changeTo)"
  use: submit.steps.yaml
- if: has(args.changeTo)
  patch: {apiVersion: eraser.sh/v1, kind: ImageList, metadata: {name: imagelist}, spec: {images: "${{ args.changeTo }}"}}
- request: {resource: podtemplates, namespace: "${{ values.namespace }}", at: events, since: newJob}
  where: request.event == "ADDED"
# Nothing shows when an event that was delivered has reached a cache.
- name: job-waits
  expect: {apiVersion: eraser.sh/v1, kind: ImageJob, status: null}
  for: 100ms
- release: newJob
