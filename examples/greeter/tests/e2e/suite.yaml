description: what the greeter promises
system: system.yaml
timeout: 20s
