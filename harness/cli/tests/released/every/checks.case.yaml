description: checks, invariants and commands
needs: [simulated-nodes, feature/claimed]
nodes: 1
pods: succeeded
directory: scripts
invariants:
  - name: no third pod
    never: {apiVersion: v1, kind: Pod}
    where: size(objects) > 2
    if: values.size == 3
  - always: {apiVersion: v1, kind: Pod, spec: {restartPolicy: Never}}
  - order:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}
      - {apiVersion: v1, kind: Pod, where: object.status.phase == "Succeeded"}
steps:
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}
    stays: true
  - each: [a, b]
    create:
      apiVersion: v1
      kind: Pod
      metadata: {name: "${{ item }}"}
      spec: {restartPolicy: Never, containers: [{name: c, image: i, resources: {limits: {cpu: 500m}}}]}
  - expect: {apiVersion: v1, kind: Pod, spec: {nodeName: "${{ nodes[0] }}"}, status: {phase: Succeeded}}
    count: 2
    for: 10ms
  - expect: {apiVersion: v1, kind: Pod}
    where: sum(objects.map(it, quantity(it.spec.containers[0].resources.limits.cpu))) == 1.0
  - seen: {apiVersion: v1, kind: Pod, status: {phase: Pending}}
    count: 2
  - absent: {apiVersion: v1, kind: Pod, status: {phase: Failed}}
    for: 10ms
  - run: cat word; echo "$NAMESPACE" >&2
    as: said
  - run: [test, "${{ said.stdout + said.stderr == 'beside\\n' + namespace + '\\n' }}", "=", "true"]
