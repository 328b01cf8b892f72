description: each replica is a program of its own
alone: true
steps:
  - run: |
      pods=$(kubectl -n shop get pods -l app=web -o name | cut -d/ -f2)
      test "$(echo "$pods" | wc -l)" = 2
      for pod in $pods; do
        test "$(kubectl get --raw "/api/v1/namespaces/shop/pods/$pod/proxy/host")" = "$pod"
      done
  - metrics: visits_total
    where: value == 2
