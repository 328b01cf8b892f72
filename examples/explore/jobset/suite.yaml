description: plain cases for JobSet
timeout: 15s
