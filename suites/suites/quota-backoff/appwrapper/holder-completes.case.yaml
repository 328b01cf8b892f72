description: a refused AppWrapper runs once the holder of its quota completes
needs: [simulated-nodes, feature/appwrapper-quota]
nodes: 1
invariants:
  - name: one-admitted-at-most
    always: {apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper}
    where: size(objects.filter(o, o.?status.?canrun.orValue(false))) <= 1
steps:
  - use: parts/never-stuck.steps.yaml
  - apply: parts/group.yaml
    with: {cpu: 900m}
  - use: parts/start.steps.yaml
    with: {name: a, cpu: 900m, endsOn: Complete}
  - use: parts/queue.steps.yaml
    with: {name: b, cpu: 900m}
  - expect: {apiVersion: v1, kind: Pod, metadata: {labels: {wrapper: a}}, status: {phase: Running}}
  - patch: {apiVersion: v1, kind: Pod, metadata: {labels: {wrapper: a}}, status: {phase: Succeeded}}
  - name: holder-completes
    expect:
      apiVersion: mcad.ibm.com/v1beta1
      kind: AppWrapper
      metadata: {name: "${{ namespace }}-a"}
      status: {state: Completed}
  - name: waiter-runs
    use: parts/runs.steps.yaml
    with: {name: b}
