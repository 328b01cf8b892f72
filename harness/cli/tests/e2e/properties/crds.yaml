# The shapes that controller-gen gives to real operators' CRDs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.properties.test}
spec:
  group: properties.test
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                strategy: {type: string, enum: [Strict, BestEffort], default: BestEffort}
                weight: {type: integer, format: int32, minimum: 0, default: 1}
                ratio: {type: number}
                paused: {type: boolean, default: false}
                note: {type: string, nullable: true}
                owner: {type: string, pattern: "^[a-z]*$", maxLength: 20}
                since: {type: string, format: date-time}
                key: {type: string, format: byte}
                port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                preemption:
                  type: object
                  default: {}
                  properties: {within: {type: string, default: Never}}
                zones: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
                flavors:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      protocol: {type: string, default: TCP}
                      quota:
                        anyOf: [{type: integer}, {type: string}]
                        pattern: ^[+-]?[0-9.]+([KMGTPE]i|[numkMGTPE])?$
                        x-kubernetes-int-or-string: true
                steps:
                  type: array
                  items: {type: object, properties: {run: {type: string}, retries: {type: integer, default: 3}}}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer}
                admitted: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.properties.test}
spec:
  group: properties.test
  scope: Cluster
  names: {kind: Blob, plural: blobs}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
