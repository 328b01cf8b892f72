description: a waiting Job is admitted once the holder of its quota is deleted
needs: [simulated-nodes, feature/workload-quota]
nodes: 1
rows:
  - {name: background, propagation: Background}
  - {name: orphan, propagation: Orphan}
  - {name: background-strict, propagation: Background, strategy: StrictFIFO}
  - {name: orphan-strict, propagation: Orphan, strategy: StrictFIFO}
steps:
  - use: parts/within-quota.steps.yaml
  - use: parts/holder-and-waiter.steps.yaml
    with: ${{ row }}
  - delete: {apiVersion: batch/v1, kind: Job, metadata: {name: holder}}
    propagation: ${{ row.propagation }}
  - name: waiter-is-admitted
    use: parts/admitted.steps.yaml
    with: {job: "${{ waiter }}"}
