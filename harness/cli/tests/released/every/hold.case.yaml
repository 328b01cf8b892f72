needs: [proxy]
rows: [{name: request, stored: 0}, {name: reply, stored: 1}]
steps:
  - hold: {verb: [create, update], group: "", resource: configmaps, name: a, at: "${{ row.name }}", times: 1}
    where: request.name == "a"
    as: held
  - {use: parts/order.steps.yaml, with: {line: create configmap a}}
  - request: {caught: held}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
    count: ${{ row.stored }}
  - release: held
  - request: {verb: create, resource: configmaps, at: reply, code: 201, count: 1}
    where: object.metadata.name == "a"
    as: requests
  - run: test ${{ requests[0].code }} = 201
