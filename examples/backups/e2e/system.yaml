name: backups
install:
  - kustomize: ../config/default
processes:
  - name: manager
    command:
      - ../bin/manager
      - --health-probe-bind-address=127.0.0.1:$(PORT_8081)
    replaces: backups-system/backups-controller-manager
