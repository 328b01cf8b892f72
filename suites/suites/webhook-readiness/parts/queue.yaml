apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: ${{ namespace }}
spec:
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: ${{ namespace }}
          resources:
            - name: ${{ args.?resource.orValue("cpu") }}
              nominalQuota: ${{ args.?quota.orValue("1") }}
