# Creates the pod `args.name` and waits for `args.outcome`:
#   bound       it gets the case's node
#   full        it is refused for the volume limit, to the end of the case
#   waits       the same, for now
#   no-driver   it is refused for want of the driver, to the end of the case
# It uses a new volume of `args.driver` (default: a), or the claims `args.claims`.
- if: "!has(args.claims)"
  use: volume.steps.yaml
  with:
    name: ${{ args.name }}
    driver: ${{ args.?driver.orValue('a') }}
- if: values.podGroups
  create:
    apiVersion: scheduling.volcano.sh/v1beta1
    kind: PodGroup
    metadata:
      name: ${{ args.name }}
    spec: {minMember: 1, queue: default}
- name: refused-pod-is-never-bound
  if: args.outcome in ['full', 'no-driver']
  absent: bound.yaml
  with:
    name: ${{ args.name }}
  stays: true
- create:
    apiVersion: v1
    kind: Pod
    metadata:
      name: ${{ args.name }}
      annotations:
        scheduling.k8s.io/group-name: ${{ args.name }}
    spec:
      schedulerName: ${{ values.schedulerName }}
      terminationGracePeriodSeconds: 0
      containers:
        - {name: main, image: app, resources: {requests: {cpu: 10m}}}
      volumes: >-
        ${{ lists.range(args.?claims.orValue([args.name]).size()).map(index, {"name": "data-" + string(index),
            "persistentVolumeClaim": {"claimName": args.?claims.orValue([args.name])[index]} }) }}
- name: pod-is-bound
  if: args.outcome == 'bound'
  expect: bound.yaml
  with:
    name: ${{ args.name }}
# An unbound pod proves nothing: the scheduler may not have looked. Nor does the first refusal,
# which may be for a claim that its cache does not have yet.
- name: pod-is-refused
  if: args.outcome != 'bound'
  expect:
    apiVersion: v1
    kind: Pod
    metadata:
      name: ${{ args.name }}
    status:
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]
  where: >-
    object.status.conditions.exists(c, c.type == 'PodScheduled' &&
    c.message.contains(args.outcome == 'no-driver' ? values.noDriverMessage : values.fullMessage))
