# `holder` has all of a quota of 2 CPUs, and `waiter` waits for one of them. args: optionally strategy.
- use: queues.steps.yaml
  with: {cpu: 2, strategy: "${{ args.?strategy.orValue('BestEffortFIFO') }}"}
- create: job.yaml
  with: {name: holder, requests: {cpu: 2}}
  as: holder
- use: admitted.steps.yaml
  with: {job: "${{ holder }}"}
- create: job.yaml
  with: {name: waiter, requests: {cpu: 1}}
  as: waiter
- use: pending.steps.yaml
  with: {job: "${{ waiter }}", message: insufficient unused quota for cpu}
