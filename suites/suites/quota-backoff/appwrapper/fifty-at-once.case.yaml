description: of 50 AppWrappers made at once, 20 fit, and no revision ever has more admitted
needs: [simulated-nodes, feature/appwrapper-quota]
# MCAD has one queue for all namespaces, in which other cases would starve behind these.
alone: true
nodes: 1
timeout: 3m
invariants:
  - name: within-quota
    always: {apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper}
    where: >-
      sum(objects.filter(o, o.?status.?canrun.orValue(false)).map(o,
      quantity(o.spec.resources.GenericItems[0].custompodresources[0].requests.cpu))) <= 2.0
  - name: jobs-within-quota
    always: {apiVersion: batch/v1, kind: Job}
    where: size(objects) <= 20
steps:
  - apply: parts/group.yaml
    with: {cpu: 2000m}
  - each: 50
    create: parts/wrapper.yaml
    with: {name: "w${{ item }}", cpu: 100m}
  - name: quota-is-filled
    expect: {apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper, status: {state: Running}}
    count: 20
  - name: the-rest-are-refused
    expect: {apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper, status: {state: Pending}}
    where: >-
      object.status.conditions.exists(c, c.?message.orValue('').contains('Insufficient quota'))
    count: 30
  - expect: {apiVersion: batch/v1, kind: Job}
    count: 20
