apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: ${{ namespace }}-high
value: 10
