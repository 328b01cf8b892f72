system: system.yaml
timeout: 10s
