apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main}
spec:
  clusterQueue: ${{ namespace }}
