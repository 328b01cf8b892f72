description: a Backup runs one Job, and is Done when that has succeeded
pods: succeeded
steps:
  - create: ../config/samples/backup.yaml
  - expect:
      apiVersion: backups.example.com/v1
      kind: Backup
      status: {phase: Done}
  - expect: {apiVersion: batch/v1, kind: Job}
    count: 1
