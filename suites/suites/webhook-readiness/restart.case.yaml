description: after a kill the webhooks return, and default and deny as before
needs: [feature/restart]
steps:
  - name: returns
    restart: ${{ values.process }}
  - name: serving
    use: parts/serving.steps.yaml
