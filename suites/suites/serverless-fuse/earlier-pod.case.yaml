description: what a pod gets, its scripts included, does not depend on what an earlier pod asked for
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ ["feature/" + row.name] }}
rows:
  - {name: unprivileged, labels: {serverless.fluid.io/inject: "true", unprivileged.sidecar.fluid.io/inject: "true"}}
  - {name: no-wait, labels: {serverless.fluid.io/inject: "true", fuse.sidecar.poststart.fluid.io/inject: "false"}}
  - {name: cache-dir, labels: {serverless.fluid.io/inject: "true", cachedir.sidecar.fluid.io/inject: "true"}}
  - {name: app-wait, labels: {serverless.fluid.io/inject: "true", app.poststart.fluid.io/inject: "true"}}
steps:
  # These two datasets are alike, and no pod has used them.
  - each: [one, two]
    use: parts/dataset.steps.yaml
    with:
      dataset: ${{ item }}
      image: localhost/fuse:data
      fuseMounts: [{name: mem-0, mountPath: /cache}]
      fuseVolumes: [{name: mem-0, hostPath: {path: /cache}}]
  - use: parts/served.steps.yaml
    with: {dataset: control}
  - create: parts/pod.yaml
    with: {dataset: one}
    where: object.spec[values.sidecars][0].image == "localhost/fuse:data"
    as: first
  - each: ${{ first.spec.volumes.filter(v, has(v.configMap)).map(v, v.configMap.name) }}
    expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ item }}"}}
    as: firstScripts
  - create: parts/pod.yaml
    with: {dataset: two, labels: "${{ row.labels }}"}
  - name: same-containers
    create: parts/pod.yaml
    with: {dataset: two}
    where: >-
      [first, object].map(pod, (pod.spec.?initContainers.orValue([]) + pod.spec.containers).map(c, [
        c.image, c.resources, c.?securityContext.orValue({}), c.?lifecycle.orValue({}), c.volumeMounts.map(m, m.mountPath)
      ])).distinct().size() == 1
    as: later
  - name: same-scripts
    each: ${{ later.spec.volumes.filter(v, has(v.configMap)).map(v, v.configMap.name) }}
    expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ item }}"}}
    where: object.data in firstScripts.map(script, script.data)
    timeout: 5s
