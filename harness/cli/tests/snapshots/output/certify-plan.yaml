# Each row makes a namespace sw-*, with the ServiceAccount `default`.
# Nothing is installed. All that is created is deleted again.
# Where you may, the Secrets in a row's namespace are listed and watched, so that no report shows their values. That right is not needed, and is not below.
#
# Suite s sha256:e1b03e52276dcd033ffc3b0804475441c5d2e83de60c023b72ba1f9af407d487
#   s/kept/a
#     creates ConfigMap m
#   s/kept/b
#     creates ConfigMap m
#   s/more is skipped: the system does not claim feature/more
#
# Suite verdicts sha256:26a8b50345bd88d65e4233db6fa4bbbeb940692972032f04e07f66c540187df5
#   verdicts/command is skipped: needs --allow commands
#     if allowed, runs sh -ec "echo '<out> & \"more\"'; exit 7"
#   verdicts/differs/right
#     creates ConfigMap a
#   verdicts/differs/wrong
#     creates ConfigMap a
#   verdicts/invariant
#     creates ConfigMap a
#     creates ConfigMap b
#   verdicts/known/flawed is skipped: needs --allow commands
#     if allowed, runs sh -ec false
#   verdicts/known/mended is skipped: needs --allow commands
#     if allowed, runs sh -ec true
#   verdicts/skipped is skipped: needs --allow commands
#     if allowed, runs sh -ec true
#   verdicts/unchecked
#
# Bind each role to the user who certifies:
#   kubectl create clusterrolebinding seaworthy-certify --clusterrole seaworthy-certify --user USER
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: seaworthy-certify
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, delete, get, list]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create]
