steps:
  - run: echo '<out> & "more"'; exit 7
