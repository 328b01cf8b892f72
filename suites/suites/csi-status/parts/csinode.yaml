# args.limits: {driver: count}. Drivers that it leaves out are removed.
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: ${{ nodes[0] }}
spec:
  drivers: >-
    ${{ args.limits.map(driver, {'name': driver + '.example.com', 'nodeID': nodes[0],
    'allocatable': {'count': args.limits[driver]}}) }}
