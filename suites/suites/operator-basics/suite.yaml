description: what any operator owes its users, shown on one sample object
system: web-apps
values:
  ready: {conditions: [{type: Ready, status: "True"}]}   # a pattern of the status, or a CEL test
  prerequisites: []   # the objects that the sample needs beside it
  timeout: 2m         # how long each step may take
  rest: 3s            # how long the operator must be silent to count as done
  silence: 40s        # how long it must then stay silent, which outlasts most retries and timers
  keeps: []           # the kinds of children that are meant to outlast the sample
  unrepaired: []      # the kinds of children that are not meant to be repaired
  edits: {}           # for a kind of child, a JSON patch that the operator must undo
features:
  given:
    sample: the operator settles, repairs its children, survives a restart and cleans up
    change: "`observedGeneration` follows a change of the spec, and does not run ahead of the work"
  extended:
    failover: a second replica takes over from the leader, which then writes nothing
