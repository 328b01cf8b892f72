# The AppWrapper `args.name` runs, and has a Job of its own, which is kept as `job`.
- expect:
    apiVersion: mcad.ibm.com/v1beta1
    kind: AppWrapper
    metadata:
      name: ${{ namespace }}-${{ args.name }}
    status: {state: Running, canrun: true}
  as: running
- expect:
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: ${{ namespace }}-${{ args.name }}
  where: object.metadata.ownerReferences.exists(owner, owner.uid == running.metadata.uid)
  as: job
