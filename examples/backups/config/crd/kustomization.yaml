resources: [backups.yaml]
