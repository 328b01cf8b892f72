apiVersion: backups.example.com/v1
kind: Backup
metadata: {name: nightly}
spec: {database: shop}
