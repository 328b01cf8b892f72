# An AppWrapper around one Job. args: name, cpu; optionally group, labels, priority, endsOn.
# MCAD looks for a wrapper's Job by name in all namespaces, so the names hold the namespace.
apiVersion: mcad.ibm.com/v1beta1
kind: AppWrapper
metadata:
  name: ${{ namespace }}-${{ args.name }}
  labels: "${{ args.?labels.orValue({'conformance': namespace + '-' + args.?group.orValue('main')}) }}"
spec:
  priority: ${{ args.?priority.orValue(0) }}
  resources:
    GenericItems:
      - replicas: 1
        completionstatus: ${{ args.?endsOn.orValue('') }}
        custompodresources:
          - {replicas: 1, requests: {cpu: "${{ args.cpu }}"}, limits: {cpu: "${{ args.cpu }}"}}
        generictemplate:
          apiVersion: batch/v1
          kind: Job
          metadata:
            name: ${{ namespace }}-${{ args.name }}
            namespace: ${{ namespace }}
          spec:
            template:
              metadata:
                labels: {wrapper: "${{ args.name }}"}
              spec:
                restartPolicy: Never
                terminationGracePeriodSeconds: 0
                containers: [{name: main, image: work}]
