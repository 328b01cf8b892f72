description: restarts, logs and metrics
invariants:
  - never: {log: panic}
  - never: {log: {matches: "^fatal", process: agent}}
steps:
  - restart: agent
  - logs: hello from the agent
  - restart: agent
    until: pod-ready
  - logs: {text: from the agent, process: agent}
    count: 2
  - logs: {matches: "^hel+o"}
