description: a volume follows its ConfigMap, and a process that may exit is started again
steps:
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: order, namespace: shop}, data: {word: exit}}
  - logs: {text: up, process: fickle}
  - expect:
      apiVersion: v1
      kind: Pod
      metadata: {namespace: shop, labels: {app: fickle}}
      status: {containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 3}}}]}
