# What Fluid's controllers leave behind for a bound dataset.
# Takes `dataset`, `runtime`, `subPath`, `without` (a part to leave out), and what daemonset.yaml takes.
- use: objects.steps.yaml
  with:
    given: ${{ args }}
    name: ${{ args.?dataset.orValue("data") }}
    type: ${{ args.?runtime.orValue("alluxio") }}
    runtime: ${{ values.runtimes[args.?runtime.orValue("alluxio")] }}
    without: ${{ args.?without.orValue("") }}
