# The AppWrapper `args.name` has been refused, for quota unless `args.message` says otherwise.
# Its conditions are a history in which types repeat, so any one of them may match.
- expect:
    apiVersion: mcad.ibm.com/v1beta1
    kind: AppWrapper
    metadata:
      name: ${{ namespace }}-${{ args.name }}
    status: {state: Pending, canrun: false}
  where: >-
    object.status.conditions.exists(c, c.type == 'Backoff' &&
    c.?message.orValue('').contains(args.?message.orValue('Insufficient quota')) &&
    c.reason.contains(args.?reason.orValue('')))
- absent:
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: ${{ namespace }}-${{ args.name }}
