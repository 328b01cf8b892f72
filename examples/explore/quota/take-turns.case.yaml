description: of two AppWrappers that each fill the quota, the second runs once the first is deleted
nodes: 1
steps:
  - apply: ../../../suites/suites/quota-backoff/appwrapper/parts/group.yaml
    with: {cpu: 900m}
  - use: ../../../suites/suites/quota-backoff/appwrapper/parts/start.steps.yaml
    with: {name: a, cpu: 900m}
  - name: second-waits
    use: ../../../suites/suites/quota-backoff/appwrapper/parts/queue.steps.yaml
    with: {name: b, cpu: 900m}
  - delete: ../../../suites/suites/quota-backoff/appwrapper/parts/named.yaml
    with: {name: a}
  - name: second-runs
    use: ../../../suites/suites/quota-backoff/appwrapper/parts/runs.steps.yaml
    with: {name: b}
