# Selects the sample, whatever is in it.
apiVersion: ${{ values.sample.apiVersion }}
kind: ${{ values.sample.kind }}
metadata: {name: "${{ values.sample.metadata.name }}"}
