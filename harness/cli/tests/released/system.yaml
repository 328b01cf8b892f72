name: op
