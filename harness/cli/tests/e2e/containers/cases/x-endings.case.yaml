description: a restart kills each replica, and a deleted pod is stopped as a kubelet would
alone: true
steps:
  - restart: web
  - logs: {text: serving on 203.0.113., process: web}
    count: 2
  - delete: {apiVersion: v1, kind: Pod, metadata: {namespace: shop, labels: {app: web}}}
  - logs: asked to stop, after the hook
    count: 2
  - expect: {apiVersion: v1, kind: Pod, metadata: {namespace: shop, labels: {app: web}}, status: {conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: web, restartCount: 0}]}}
    count: 2
  - run: |
      kubectl -n shop logs db-0 --follow > followed &
      until test -s followed; do sleep 0.05; done
      kubectl -n shop delete pod db-0
      wait $!
  - logs: run 3 of db-0
