description: a job that the controller meets before its template still runs, once
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
rows:
  - {name: write-held, verb: create, at: request, quiet: false}
  - {name: write-held-quietly, verb: create, at: request, quiet: true}
  - {name: watch-held, verb: watch, at: events, quiet: false}
invariants:
  - name: no-error-logged
    if: row.quiet
    never: {log: "reconcile new: PodTemplate"}
steps:
  - use: steps/begin.steps.yaml
  - hold:
      verb: ${{ row.verb }}
      resource: podtemplates
      namespace: ${{ values.namespace }}
      at: ${{ row.at }}
    where: request.event in ["", "ADDED"]
    as: template
  - use: steps/job-first.steps.yaml
  - release: template
  - use: steps/finish.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
