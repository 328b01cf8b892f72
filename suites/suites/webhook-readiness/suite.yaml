description: a webhook answers from the moment that it is said to, and comes back
system: queue-admission
# A restart has to fit in it.
timeout: 2m
values:
  # The process or workload that serves the webhooks.
  process: manager
  mutating: kueue-mutating-webhook-configuration
  validating: kueue-validating-webhook-configuration
features:
  core:
    admit: from the first write on, defaults are applied and bad objects denied
    ready: a pod that says Ready is serving
    restart: the webhooks return after a restart
    repair: a damaged CA bundle is repaired
