# Creates an AppWrapper, with the args of wrapper.yaml, and waits until it runs.
- create: wrapper.yaml
  with: ${{ args }}
- use: runs.steps.yaml
  with: ${{ args }}
