description: work waits while its quota is taken, runs once it is free, and never exceeds it
system: dispatcher
timeout: 60s
values:
  requeueLimit: 2   # Kueue's `waitForPodsReady.requeuingStrategy.backoffLimitCount`
features:
  extended:
    appwrapper-quota: AppWrappers are dispatched within the hard limits of QuotaSubtrees
    appwrapper-preemption: an AppWrapper takes the quota of one with a lower priority
    workload-quota: Jobs are admitted within the quota of their ClusterQueue
    workload-backoff: a Workload whose pods are not ready in time is requeued with a backoff
