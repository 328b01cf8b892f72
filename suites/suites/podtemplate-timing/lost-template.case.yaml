description: a job whose template was never stored is given one, replaced or failed
needs: [proxy, simulated-nodes]
alone: true
nodes: 3
rows:
  - {name: server-error}
  - {name: killed}
steps:
  - use: steps/begin.steps.yaml

  - if: row.name == "server-error"
    hold: {verb: create, resource: podtemplates, namespace: "${{ values.namespace }}"}
    as: template
  - if: row.name == "server-error"
    use: steps/job-first.steps.yaml
  - if: row.name == "server-error"
    release: {hold: template, code: 500}

  - if: row.name == "killed"
    kill: {verb: create, resource: podtemplates, namespace: "${{ values.namespace }}"}
    as: crash
  - if: row.name == "killed"
    use: steps/submit.steps.yaml
  - if: row.name == "killed"
    request: {caught: crash}

  - name: job-recovers
    expect: {apiVersion: eraser.sh/v1, kind: ImageJob}
    where: object.?status.?phase.orValue("") in ["Running", "Failed"]
    as: recovered
  - if: recovered.status.phase == "Running"
    use: steps/finish.steps.yaml
finally:
  - {use: steps/real-nodes.steps.yaml, with: {filter: null}}
