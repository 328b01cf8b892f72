# The quota group `<namespace>-<args.name>`, with a hard limit of `args.cpu`.
# Every case names the same root, which is large enough for all of them.
apiVersion: ibm.com/v1
kind: QuotaSubtree
metadata:
  name: root
  labels: {tree: conformance}
spec:
  children:
    - {name: root, quotas: {requests: {cpu: 100000}}}
---
apiVersion: ibm.com/v1
kind: QuotaSubtree
metadata:
  name: ${{ args.?name.orValue('main') }}
  labels: {tree: conformance}
spec:
  parent: root
  children:
    - name: ${{ namespace }}-${{ args.?name.orValue('main') }}
      quotas: {hardLimit: true, requests: {cpu: "${{ args.cpu }}"}}
