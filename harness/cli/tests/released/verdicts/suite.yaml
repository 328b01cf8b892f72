description: ends in every verdict
system: system.yaml
