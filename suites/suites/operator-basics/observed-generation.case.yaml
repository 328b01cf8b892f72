description: "`observedGeneration` is that of the spec which the operator has carried out"
rows:
  - {name: created, needs: [feature/sample]}
  - {name: changed, needs: [feature/sample, feature/change]}
needs: ${{ row.needs }}
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - expect: parts/sample.yaml
    as: now
  - skip: the status has no `observedGeneration`
    if: >-
      !has(now.status.observedGeneration)
        && !now.status.?conditions.orValue([]).exists(c, has(c.observedGeneration))
  - use: parts/generation.steps.yaml
    with:
      isCurrent: >-
        ${{ has(now.status.observedGeneration)
          ? "int(object.status.observedGeneration) == object.metadata.generation"
          : "object.status.conditions.map(c, c.?observedGeneration.orValue(0)).sort().reverse()[0] == object.metadata.generation" }}
