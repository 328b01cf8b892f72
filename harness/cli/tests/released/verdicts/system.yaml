name: listed
knownFailures:
  verdicts/known/*: {at: flaw, reason: fixed in 2.1}
