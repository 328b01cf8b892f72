# Makes a dataset, and goes on once the webhook injects it. Its caches then also hold every older
# object of the same kinds, so the steps that follow need no second try.
- use: dataset.steps.yaml
  with: ${{ args }}
- name: injected
  create: pod.yaml
  with:
    dataset: ${{ args.?dataset.orValue("data") }}
    suffix: ${{ values.runtimes[args.?runtime.orValue("alluxio")].daemonSet }}
  dryRun: true
  until: object.spec.?initContainers.orValue([]).size() + object.spec.containers.size() > 1
  # No cache will come to hold a DaemonSet that nobody makes.
  unless: >-
    message.matches('DaemonSet[.a-z]* ".*" not found') && !message.contains('"' + args.dataset + args.suffix + '"')
