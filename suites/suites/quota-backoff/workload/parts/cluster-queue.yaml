# args: cpu; optionally strategy.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: ${{ namespace }}
spec:
  namespaceSelector: {}
  queueingStrategy: ${{ args.?strategy.orValue('BestEffortFIFO') }}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: ${{ namespace }}
          resources: [{name: cpu, nominalQuota: "${{ args.cpu }}"}]
