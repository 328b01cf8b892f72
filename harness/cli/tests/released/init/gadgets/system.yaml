# yaml-language-server: $schema=.schemas/system.json
name: "gadgets.released.test"
install:
  - manifests: "../crds"
  # Then its RBAC, Deployment and webhooks, by `manifests`, `kustomize` or `helm`:
  # - kustomize: ../config/default

# Run the operator on this machine, in place of its Deployment:
# processes:
#   - name: manager
#     command: [../bin/manager]
#     replaces: NAMESPACE/DEPLOYMENT
