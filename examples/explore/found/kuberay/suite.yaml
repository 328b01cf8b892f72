description: findings of `explore`, each of which fails until its bug is fixed
system: ../../../../fixtures/upstream/kuberay/system.yaml
timeout: 15s
