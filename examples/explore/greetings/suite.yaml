description: plain cases for `seaworthy explore`, on an operator that trusts its caches
system: greetings
timeout: 4s
