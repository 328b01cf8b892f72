# The controller looks at the job while the hold `template` keeps the template from it.
- hold: {resource: imagejobs, at: events}
  where: request.event == "ADDED"
  as: newJob
- use: submit.steps.yaml
- request: {caught: template}
- request: {caught: newJob}
- metrics: ${{ values.reconciles }}
  where: increase >= 0
  as: before
- release: newJob
- name: job-looked-at
  metrics: ${{ values.reconciles }}
  where: value > before.value
