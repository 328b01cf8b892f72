rows: [{name: flawed, command: "false"}, {name: mended, command: "true"}]
steps:
  - {name: flaw, run: "${{ row.command }}"}
