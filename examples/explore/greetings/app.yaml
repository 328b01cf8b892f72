apiVersion: reference.seaworthy.dev/v1
kind: WebApp
metadata: {name: shop}
spec:
  greeting: ${{ args.greeting }}
