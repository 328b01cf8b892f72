# yaml-language-server: $schema=.schemas/case.json
description: an object with the fields that its schema requires is accepted
steps:
  - create:
      apiVersion: "released.test/v1"
      kind: "Gadget"
      metadata: {name: example}
      spec: {
        "mode": "on",
        "size": 3
      }
  - expect:
      apiVersion: "released.test/v1"
      kind: "Gadget"
      metadata: {name: example}
      # Once system.yaml starts your operator, say what it should do:
      # status:
      #   conditions: [{type: Ready, status: "True"}]
