description: an exit before the system is ready is restarted, and a Job runs to its end
steps:
  - expect:
      apiVersion: v1
      kind: Pod
      metadata: {namespace: shop, name: db-0}
      status:
        containerStatuses: [{restartCount: 1, ready: true, lastState: {terminated: {exitCode: 7}}}]
  - run: test "$(kubectl -n shop logs db-0 --previous)" = 'run 1 of db-0'
  - run: kubectl -n shop logs db-0 --timestamps --tail 1 | grep '^20.*Z run 2 of db-0$'
  - expect:
      apiVersion: v1
      kind: Pod
      metadata: {namespace: shop, labels: {job-name: migrate}}
      status:
        phase: Succeeded
        containerStatuses: [{restartCount: 1, state: {terminated: {message: done}}}]
  - run: kubectl -n shop logs deployment/web -c extra 2>&1 | grep 'is simulated'
  - run: kubectl -n shop exec db-0 -- true 2>&1 | grep 'serves only logs'
