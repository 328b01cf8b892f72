# Creates an AppWrapper, with the args of wrapper.yaml, and waits until it is refused.
- create: wrapper.yaml
  with: ${{ args }}
- use: waits.steps.yaml
  with: ${{ args }}
