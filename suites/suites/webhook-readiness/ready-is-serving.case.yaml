description: once a new pod's own probe says Ready, the next write gets its answer
needs: [feature/ready]
steps:
  - restart: ${{ values.process }}
    until: pod-ready
  - name: serving
    use: parts/serving.steps.yaml
