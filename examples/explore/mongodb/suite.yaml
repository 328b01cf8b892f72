description: plain cases for Percona's MongoDB operator, on Kubernetes 1.21
timeout: 20s
