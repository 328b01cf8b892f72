description: a job runs with exactly its list's images, however few, whichever of job and template comes first
needs: [proxy, simulated-nodes]
alone: true
nodes: 1
rows:
  - {name: empty, images: []}
  - {name: everything, images: ["*"]}
  - {name: repeated-template-late, images: [b, a, b], late: true}
steps:
  - use: steps/begin.steps.yaml
  - if: "!has(row.late)"
    use: steps/in-order.steps.yaml
  - if: has(row.late)
    hold: {verb: create, resource: podtemplates, namespace: "${{ values.namespace }}"}
    as: template
  - if: has(row.late)
    use: steps/job-first.steps.yaml
  - if: has(row.late)
    release: template
  - use: steps/running.steps.yaml
  - use: steps/images.steps.yaml
    with: {images: "${{ row.images }}"}
  - use: steps/succeed.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
