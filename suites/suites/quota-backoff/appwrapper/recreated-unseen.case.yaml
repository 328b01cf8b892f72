description: an AppWrapper that is deleted and made again between two lists runs
needs: [simulated-nodes, proxy, feature/appwrapper-quota]
nodes: 1
steps:
  - use: parts/never-stuck.steps.yaml
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: a, cpu: 900m}
  # A write of the controller's that met the deletion would tell it what its watch does not.
  - request: {quiet: 500ms}
  - hold: {resource: appwrappers, at: events}
    where: request.event == 'DELETED'
    as: deletion
  - delete: parts/named.yaml
    with: {name: a}
  - create: parts/wrapper.yaml
    with: {name: a, cpu: 900m}
  - release: {hold: deletion, code: 410}
  # Not `runs`: the old Job may stay until the garbage collector has found the new kind.
  - name: new-one-runs
    timeout: 30s
    expect:
      apiVersion: mcad.ibm.com/v1beta1
      kind: AppWrapper
      metadata: {name: "${{ namespace }}-a"}
      status: {state: Running, canrun: true}
