description: plain cases for Yugabyte's operator, on Kubernetes 1.21
timeout: 15s
values:
  # The system gives its `cert` and its `key`.
  rootCA: {}
