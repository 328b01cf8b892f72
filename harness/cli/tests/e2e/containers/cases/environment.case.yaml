description: a container gets what its pod and its image say, and nothing of this machine
steps:
  - run: kubectl get --raw /api/v1/namespaces/shop/services/web:http/proxy/facts > facts
  - run: |
      diff facts - <<END
      user=65532:65532 home=/home/nonroot pid=1 dir=/www image=yes colour=red cpus=2
      api=10.96.0.1:443 web=80
      account=ca.crt namespace token
      script=hello key=10 order=prepared sidecar
      sidecar=prepared out=0
      root=refused volume=refused
      links=all default lo
      END
  - run: |
      test "$(kubectl -n shop logs daemonset/agent)" = 'host files: 0'
