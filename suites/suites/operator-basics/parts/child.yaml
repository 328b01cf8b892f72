# Selects the child that is the `item` of an `each`.
apiVersion: ${{ item.apiVersion }}
kind: ${{ item.kind }}
metadata:
  name: ${{ item.metadata.name }}
  namespace: ${{ item.metadata.?namespace.orValue(namespace) }}
