apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: backups.backups.example.com}
spec:
  group: backups.example.com
  scope: Namespaced
  names: {kind: Backup, plural: backups}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [database]
              properties:
                database: {type: string, minLength: 1}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Running, Done]}
                job: {type: string}
