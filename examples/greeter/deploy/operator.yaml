apiVersion: v1
kind: Namespace
metadata: {name: greeter}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: greeter, namespace: greeter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: greeter}
rules:
  - {apiGroups: [example.com], resources: [greetings], verbs: [list, watch]}
  - {apiGroups: [example.com], resources: [greetings/status], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, patch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [greeter]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: greeter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: greeter}
subjects: [{kind: ServiceAccount, name: greeter, namespace: greeter}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: greeter, namespace: greeter}
spec:
  selector: {matchLabels: {app: greeter}}
  template:
    metadata: {labels: {app: greeter}}
    spec:
      serviceAccountName: greeter
      containers:
        - name: greeter
          image: localhost/greeter:dev
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          readinessProbe: {tcpSocket: {port: 9443}}
---
apiVersion: v1
kind: Service
metadata: {name: greeter, namespace: greeter}
spec:
  selector: {app: greeter}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: greeter}
webhooks:
  - name: greetings.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: greeter, namespace: greeter}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [greetings]}]
