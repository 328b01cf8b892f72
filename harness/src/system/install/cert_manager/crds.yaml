# The kinds that the stand-in for cert-manager serves. The names of a Certificate's fields are
# listed, so that a misspelt one is refused.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificates.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: Certificate, plural: certificates, shortNames: [cert, certs]}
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
            status: &map {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [secretName, issuerRef]
              properties:
                secretName: &text {type: string}
                issuerRef:
                  type: object
                  required: [name]
                  properties: {name: *text, kind: *text, group: *text}
                commonName: *text
                dnsNames: &texts {type: array, items: *text}
                ipAddresses: *texts
                uris: *texts
                emailAddresses: *texts
                usages: *texts
                isCA: {type: boolean}
                duration: *text
                subject: *map
                privateKey:
                  type: object
                  properties:
                    algorithm: *text
                    encoding: *text
                    rotationPolicy: *text
                    size: {type: integer}
                secretTemplate: *map
                encodeUsagesInRequest: {type: boolean}
                renewal: *map
                renewBefore: *text
                renewBeforePercentage: {type: integer}
                revisionHistoryLimit: {type: integer}
                signatureAlgorithm: *text
                additionalOutputFormats: {type: array, items: *map}
                keystores: *map
                literalSubject: *text
                nameConstraints: *map
                otherNames: {type: array, items: *map}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: issuers.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: Issuer, plural: issuers}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterissuers.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Cluster
  names: {kind: ClusterIssuer, plural: clusterissuers}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
