apiVersion: v1
kind: Pod
metadata:
  name: ${{ args.name }}
spec:
  nodeName: ${{ nodes[0] }}
