apiVersion: v1
kind: Pod
metadata:
  labels: {refused: always}
spec:
  nodeName: ${{ nodes[0] }}
