needs: [kubelet]
steps:
  - run: "true"
