namePrefix: overlay-
resources: [base.yaml]
