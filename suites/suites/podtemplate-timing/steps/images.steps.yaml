# The ConfigMap that the running job's pods mount lists `args.images`.
- name: pods-get-the-list
  expect:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: ${{ pods[0].spec.volumes.filter(v, has(v.configMap))[0].configMap.name }}
      namespace: ${{ values.namespace }}
    data:
      images: ${{ "[" + args.images.map(image, '"' + image + '"').join(",") + "]" }}
