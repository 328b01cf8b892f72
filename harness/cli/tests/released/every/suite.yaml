description: uses every verb and field of the first release
system: system.yaml
values: {colour: red, size: 3}
timeout: 1m
features:
  core: {base: every system has this}
  extended: {claimed: the system claims this, unclaimed: the system does not claim this}
setup:
  - apply: policies.yaml
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: denied, labels: {every: policy}}}
    dryRun: true
    rejected: {by: every-denies}
    until: rejected
