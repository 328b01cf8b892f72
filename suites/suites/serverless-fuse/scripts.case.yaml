description: every ConfigMap that the injected pod mounts exists, or the pod could never start
needs: [feature/inject]
namespaceLabels: {fluid.io/enable-injection: "true"}
steps:
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
  - use: parts/served.steps.yaml
    with:
      fuseMounts: [{name: settings, mountPath: /etc/settings}]
      fuseVolumes: [{name: settings, configMap: {name: settings}}]
  - create: parts/pod.yaml
    where: object.spec.volumes.exists(v, v.?configMap.?name.orValue("") == "settings")
    as: pod
  - name: scripts-exist
    each: ${{ pod.spec.volumes.filter(v, has(v.configMap)).map(v, v.configMap.name) }}
    expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ item }}"}}
