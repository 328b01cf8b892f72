namespace: backups-system
namePrefix: backups-
resources: [../crd, ../rbac, ../manager]
