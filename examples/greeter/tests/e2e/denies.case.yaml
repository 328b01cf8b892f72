description: the webhook denies a Greeting that cannot be written
rows:
  - {name: empty, to: "", message: names nobody}
  - {name: two-lines, to: "Ada\nGrace", message: must be one line}
steps:
  - create:
      apiVersion: example.com/v1
      kind: Greeting
      metadata: {name: card}
      spec: {to: "${{ row.to }}"}
    rejected: {by: greetings.example.com, message: "${{ row.message }}"}
