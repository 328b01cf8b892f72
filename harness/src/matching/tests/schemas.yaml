# An OpenAPI document in the server's form, with one field for each thing that judging looks at.
components:
  schemas:
    io.k8s.apimachinery.pkg.api.resource.Quantity: {oneOf: [{type: string}, {type: number}]}
    io.k8s.apimachinery.pkg.util.intstr.IntOrString: {format: int-or-string}
    io.k8s.apimachinery.pkg.runtime.RawExtension: {type: object}
    io.k8s.apimachinery.pkg.apis.meta.v1.Time: {type: string, format: date-time}
    io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta:
      type: object
      properties:
        name: &text {type: string}
        namespace: *text
        selfLink: *text
        generation: &integer {type: integer}
        labels: &texts {type: object, additionalProperties: *text}
        annotations: *texts
        finalizers: {type: array, items: *text}
    io.k8s.api.core.v1.PodCondition:
      type: object
      properties: {type: *text, status: *text, message: *text}
    io.k8s.api.core.v1.PersistentVolumeClaimSpec:
      type: object
      properties: {storageClassName: *text, volumeName: *text}
    io.k8s.api.core.v1.PodSpec:
      type: object
      properties:
        nodeName: *text
        hostNetwork: &boolean {type: boolean}
        automount: *boolean
        priority: *integer
        port: {$ref: "#/io.k8s.apimachinery.pkg.util.intstr.IntOrString"}
        raw: {$ref: "#/io.k8s.apimachinery.pkg.runtime.RawExtension"}
        claim: {$ref: "#/io.k8s.api.core.v1.PersistentVolumeClaimSpec"}
        overhead: {type: object, additionalProperties: {$ref: "#/io.k8s.apimachinery.pkg.api.resource.Quantity"}}
        args: {type: array, items: *text}
        tolerations: &open-maps {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
        others: *open-maps
        gates: {<<: *open-maps, x-kubernetes-patch-merge-key: name}
    io.k8s.api.core.v1.PodStatus:
      type: object
      properties:
        observedGeneration: *integer
        status: *text
        phase: {type: string, enum: [Pending, Running, Failed]}
        startTime: {$ref: "#/io.k8s.apimachinery.pkg.apis.meta.v1.Time"}
        conditions: {type: array, items: {allOf: [{$ref: "#/io.k8s.api.core.v1.PodCondition"}]}}
    io.k8s.api.core.v1.Pod:
      x-kubernetes-group-version-kind: [{group: "", version: v1, kind: Pod}]
      type: object
      properties:
        metadata: &metadata {allOf: [{$ref: "#/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}]}
        spec: {allOf: [{$ref: "#/io.k8s.api.core.v1.PodSpec"}]}
        status: {allOf: [{$ref: "#/io.k8s.api.core.v1.PodStatus"}]}
    io.k8s.api.core.v1.Secret:
      x-kubernetes-group-version-kind: [{group: "", version: v1, kind: Secret}]
      type: object
      properties:
        metadata: *metadata
        data: {type: object, additionalProperties: {type: string, format: byte}}
        stringData: *texts
        type: *text
    io.k8s.api.apps.v1.Deployment:
      x-kubernetes-group-version-kind: [{group: apps, version: v1, kind: Deployment}]
      type: object
      properties:
        status: {type: object, properties: {observedGeneration: *integer, unavailable: *integer, ready: *integer}}
    io.k8s.api.batch.v1.Job:
      x-kubernetes-group-version-kind: [{group: batch, version: v1, kind: Job}, {group: "", version: v1, kind: Service}]
      type: object
      properties:
        status: {type: object, properties: {failed: *integer, active: *integer}}
    test.v1.Widget:
      x-kubernetes-group-version-kind: [{group: test, version: v1, kind: Widget}]
      type: object
      properties:
        metadata: *metadata
        spec:
          type: object
          properties:
            size: {type: integer, minimum: 1, maximum: 9}
            level: {type: number, enum: [1, 2.5]}
            owner: {type: string, minLength: 2, maxLength: 4, pattern: "^[a-z]+$"}
            note: *text
            zones: {type: array, maxItems: 2, items: *text}
            slots: {<<: *open-maps, x-kubernetes-list-map-keys: [id]}
            quota: {x-kubernetes-int-or-string: true, pattern: "[KMGTPE]i"}
            port: {x-kubernetes-int-or-string: true}
            unit: {type: string, pattern: "[KMGTPE]i"}
            free: {type: object, additionalProperties: true}
        status:
          type: object
          properties:
            observedGeneration: *integer
            phase: *text
            failed: *integer
            conditions: &conditions
              type: array
              items: {type: object, properties: {type: *text, status: *text, message: *text, tries: *integer, done: *boolean, observedGeneration: *integer}}
    test.v1.Gadget:
      x-kubernetes-group-version-kind: [{group: test, version: v1, kind: Gadget}]
      type: object
      properties:
        status: {type: object, properties: {failed: *integer, phase: *text, conditions: *conditions}}
    test.v1.Plain:
      x-kubernetes-group-version-kind: [{group: test, version: v1, kind: Plain}]
      type: object
      properties:
        status: {type: object, properties: {failed: *integer, phase: *text}}
    test.v1.Old:
      x-kubernetes-group-version-kind: [{group: test, version: v1, kind: Old}]
      type: object
