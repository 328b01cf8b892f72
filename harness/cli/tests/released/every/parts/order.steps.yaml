steps:
  - run: [sh, -c, 'echo "$NAMESPACE $0" > commands', "${{ args.line }}"]
