# Each write has one try: a retry would hide the very gap that is being looked for.
- create: job.yaml
  with: {queue: main}
  where: object.spec.suspend
- create: flavor.yaml
  with: {spec: {nodeLabels: {"not a key": a}}}
  rejected: {by: vresourceflavor.kb.io, message: spec.nodeLabels}
