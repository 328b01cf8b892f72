description: the arbiter is turned off and on again
pods: pending
steps:
  - create: cluster.yaml
    with: {arbiter: true}
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: store-rs0-arbiter}}
  - patch: cluster.yaml
    with: {arbiter: false}
  - absent: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: store-rs0-arbiter}}
  - patch: cluster.yaml
    with: {arbiter: true}
  - expect: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: store-rs0-arbiter}}
