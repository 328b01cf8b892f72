description: plain cases for LeaderWorkerSet
timeout: 15s
