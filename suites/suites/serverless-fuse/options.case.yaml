description: each option works with each runtime, and not with Alluxio alone
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: '${{ ["feature/" + row.option, row.runtime == "jindo" ? "feature/inject" : "feature/" + row.runtime] }}'
rows:
  - {name: jindo-unprivileged, runtime: jindo, option: unprivileged}
  - {name: jindo-no-wait, runtime: jindo, option: no-wait}
  - {name: jindo-cache-dir, runtime: jindo, option: cache-dir}
  - {name: jindo-own-host-path, runtime: jindo, option: own-host-path}
  - {name: juicefs-unprivileged, runtime: juicefs, option: unprivileged}
  - {name: juicefs-no-wait, runtime: juicefs, option: no-wait}
  - {name: juicefs-cache-dir, runtime: juicefs, option: cache-dir}
  - {name: juicefs-own-host-path, runtime: juicefs, option: own-host-path}
  - {name: thin-unprivileged, runtime: thin, option: unprivileged}
  - {name: thin-no-wait, runtime: thin, option: no-wait}
  - {name: thin-cache-dir, runtime: thin, option: cache-dir}
  - {name: thin-own-host-path, runtime: thin, option: own-host-path}
steps:
  - use: parts/served.steps.yaml
    with:
      runtime: ${{ row.runtime }}
      fuseMounts: [{name: cache-dir-0, mountPath: /cache}]
      fuseVolumes: [{name: cache-dir-0, hostPath: {path: /cache}}]
  - name: no-privileges
    if: row.option == "unprivileged"
    create: parts/pod.yaml
    with: {labels: {serverless.fluid.io/inject: "true", unprivileged.sidecar.fluid.io/inject: "true"}}
    where: >-
      object.spec[values.sidecars][0].image == "localhost/fuse:data"
      && !object.spec[values.sidecars][0].securityContext.?privileged.orValue(false)
      && object.spec.volumes.filter(v, has(v.hostPath)).map(v, v.name) == ["input"]
  - name: no-hook
    if: row.option == "no-wait"
    create: parts/pod.yaml
    with: {labels: {serverless.fluid.io/inject: "true", fuse.sidecar.poststart.fluid.io/inject: "false"}}
    where: >-
      object.spec[values.sidecars][0].image == "localhost/fuse:data"
      && object.spec[values.sidecars][0].lifecycle.map(hook, hook) == ["preStop"]
  - name: cache-dir-on-request
    if: row.option == "cache-dir"
    each: ["true", "false"]
    create: parts/pod.yaml
    with: {labels: {serverless.fluid.io/inject: "true", cachedir.sidecar.fluid.io/inject: "${{ item }}"}}
    where: >-
      object.spec[values.sidecars][0].image == "localhost/fuse:data"
      && object.spec[values.sidecars][0].volumeMounts.exists(m, m.mountPath == "/cache") == (item == "true")
  - name: app-follows-sidecar
    if: row.option == "own-host-path"
    create: parts/pod.yaml
    with: {annotations: {default.fuse-sidecar.fluid.io/host-mount-path-mode: random-suffix}}
    where: >-
      object.spec[values.sidecars][0].volumeMounts.filter(m, m.mountPath == "/mnt").map(m,
        object.spec.volumes.filter(v, v.name == m.name)[0].hostPath.path + "/fuse")
      == object.spec.volumes.filter(v, v.name == "input").map(v, v.hostPath.path)
      && !object.spec.volumes.exists(v, v.?hostPath.?path.orValue("") == "/runtime-mnt/" + namespace + "/data/fuse")
