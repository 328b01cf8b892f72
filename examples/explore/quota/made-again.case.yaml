description: an AppWrapper that is deleted and made again runs again
nodes: 1
steps:
  - apply: ../../../suites/suites/quota-backoff/appwrapper/parts/group.yaml
    with: {cpu: 900m}
  - use: ../../../suites/suites/quota-backoff/appwrapper/parts/start.steps.yaml
    with: {name: a, cpu: 900m}
  - delete: ../../../suites/suites/quota-backoff/appwrapper/parts/named.yaml
    with: {name: a}
  # Without this MCAD often takes the two for one change, and the case fails even undisturbed.
  - request: {quiet: 1s}
  - name: runs-again
    use: ../../../suites/suites/quota-backoff/appwrapper/parts/start.steps.yaml
    with: {name: a, cpu: 900m}
