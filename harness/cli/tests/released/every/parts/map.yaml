apiVersion: v1
kind: ConfigMap
metadata: {name: "${{ args.name }}"}
data: {colour: "${{ values.colour }}", literal: "$${{ text }}"}
