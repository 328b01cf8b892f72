description: plain cases for Pravega's ZooKeeper operator, on Kubernetes 1.21
timeout: 15s
