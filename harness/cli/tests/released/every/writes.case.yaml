description: the four writes, with each of their fields
needs: [feature/base, kubernetes/1.30]
namespaceLabels: {pod-security.kubernetes.io/warn: restricted}
timeout: 1m
rows:
  - {name: background, propagation: Background}
  - {name: foreground, propagation: Foreground}
  - {name: orphan, propagation: Orphan}
steps:
  - name: the first write
    create: parts/map.yaml
    with: {name: a}
    as: made
    where: differences(sent, object) == [] && object.data.colour == "teal"
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: "b${{ item }}", labels: {set: b}}}
    each: 2
  - patch: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {set: b}}, data: {uid: "${{ made.metadata.uid }}"}}
    timeout: 50s
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {set: b}}, data: {uid: "${{ made.metadata.uid }}"}}
    all: true
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: denied, labels: {every: policy}}}
    rejected: {by: every-denies, message: not that name}
  - create: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}
    dryRun: true
    warning: would violate PodSecurity
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: tried}}
    dryRun: true
    until: object.metadata.name == "tried"
    unless: message.contains("hopeless")
  - run: "false"
    if: row.name == "no row"
  - delete: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
    propagation: ${{ row.propagation }}
  - absent: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
