description: a plain case for `seaworthy explore --inputs`
system: sites
timeout: 3s
