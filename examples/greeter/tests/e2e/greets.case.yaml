description: a Greeting gets its ConfigMap, and only then is Ready
rows:
  - {name: plain, to: Ada}
  - {name: accents, to: Zoë}
invariants:
  - order:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: card}}
      - &ready
        apiVersion: example.com/v1
        kind: Greeting
        metadata: {name: card}
        status:
          conditions: [{type: Ready, status: "True"}]
steps:
  - create:
      apiVersion: example.com/v1
      kind: Greeting
      metadata: {name: card}
      spec: {to: "${{ row.to }}"}
  - expect: *ready
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: card}
      data: {text: "Hello, ${{ row.to }}!"}
