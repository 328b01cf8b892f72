description: findings of `explore`, each of which fails until its bug is fixed
system: ../../../../fixtures/upstream/rabbitmq/system.yaml
timeout: 15s
