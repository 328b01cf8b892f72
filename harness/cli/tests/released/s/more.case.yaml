needs: [feature/more]
steps:
  - expect: map.yaml
