description: plain cases for KubeRay
timeout: 15s
