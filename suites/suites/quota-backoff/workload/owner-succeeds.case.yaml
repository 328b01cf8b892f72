description: a waiting Job is admitted once the holder of its quota succeeds
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
steps:
  - use: parts/within-quota.steps.yaml
  - use: parts/holder-and-waiter.steps.yaml
  - expect: {apiVersion: v1, kind: Pod, status: {phase: Running}}
  - patch:
      apiVersion: v1
      kind: Pod
      metadata: {labels: {batch.kubernetes.io/job-name: holder}}
      status: {phase: Succeeded}
  - name: holder-is-finished
    expect:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata:
        labels: {kueue.x-k8s.io/job-uid: "${{ holder.metadata.uid }}"}
      status:
        conditions: [{type: Finished, status: "True", reason: Succeeded}]
  - name: waiter-is-admitted
    use: parts/admitted.steps.yaml
    with: {job: "${{ waiter }}"}
