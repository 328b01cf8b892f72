name: every
description: runs the kubectl commands that cases write into a pipe
namespace: default
install:
  - manifests: [manifests.yaml]
  - kustomize: overlay
  - helm: {chart: chart, release: charted, namespace: default, values: [{colour: "${{ values.colour }}"}]}
processes:
  - name: agent
    command: [sh, agent.sh, "${{ env.KUBECTL }}", $(PORT_8080)]
    replaces: default/agent
    container: main
    env: {GREETING: hello}
    readiness: {port: 8080, path: /files/metrics, scheme: http}
    metrics: {port: 8080, path: /files/metrics, scheme: http}
    routingDelay: 1ms
images: [unused]
values: {colour: teal}
features: [claimed]
defects: {unused: does nothing}
webhooks:
  probes:
    probed.example.com: {apiVersion: v1, kind: ConfigMap}
  excused:
    excused.example.com: it is never installed
knownFailures:
  every/known: [{at: flaw, reason: it is listed}]
