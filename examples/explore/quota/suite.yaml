description: plain cases for `seaworthy explore`, in MCAD's API
system: dispatcher
timeout: 15s
