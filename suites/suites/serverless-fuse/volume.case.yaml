description: the claim becomes the sidecar's mount point, and mounts made later reach the app
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ row.?needs.orValue(["feature/inject"]) }}
rows:
  - {name: plain}
  - name: mounted-twice
    containers:
      - name: app
        image: app
        volumeMounts: [{name: input, mountPath: /data}, {name: input, mountPath: /train, subPath: train}]
  - name: two-containers
    containers:
      - {name: app, image: app, volumeMounts: [{name: input, mountPath: /data}]}
      - {name: idle, image: app}
      - {name: other, image: app, volumeMounts: [{name: input, mountPath: /other}]}
  - name: claimed-twice
    containers:
      - {name: app, image: app, volumeMounts: [{name: input, mountPath: /data}, {name: again, mountPath: /again}]}
    volumes:
      - {name: input, persistentVolumeClaim: {claimName: data}}
      - {name: again, persistentVolumeClaim: {claimName: data}}
  - {name: sub-path, subPath: year/2024, needs: [feature/sub-path]}
steps:
  - use: parts/served.steps.yaml
    with: ${{ row }}
  - name: claim-replaced
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      object.spec.volumes.filter(v, has(v.persistentVolumeClaim)) == []
      && sent.spec.volumes.map(s, object.spec.volumes.filter(v, v.name == s.name)[0].hostPath.path)
         == sent.spec.volumes.map(s, "/runtime-mnt/" + namespace + "/data/fuse" + (has(row.subPath) ? "/" + row.subPath : ""))
      && object.spec[values.sidecars].filter(c, c.image == "localhost/fuse:data").size() == 1
  - name: mounts-propagate
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      differences({"spec": {"containers": sent.spec.containers}}, object) == []
      && object.spec.containers.all(c, c.?volumeMounts.orValue([]).all(m,
           !(m.name in ["input", "again"]) || m.?mountPropagation.orValue("None") == "HostToContainer"))
