apiVersion: v1
kind: ServiceAccount
metadata: {name: controller-manager, namespace: system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: manager}
rules:
  - {apiGroups: [backups.example.com], resources: [backups], verbs: [get, list, watch]}
  - {apiGroups: [backups.example.com], resources: [backups/status, backups/finalizers], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager}
subjects: [{kind: ServiceAccount, name: controller-manager, namespace: system}]
