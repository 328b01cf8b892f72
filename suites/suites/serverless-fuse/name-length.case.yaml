description: the shortest and the longest legal names still give a valid pod with its sidecar
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: ${{ row.?needs.orValue(["feature/inject"]) }}
rows:
  - {name: shortest-dataset, dataset: d}
  - name: longest-dataset
    dataset: &longest a-name-of-sixty-three-characters-which-is-all-that-a-label-fits
    needs: [feature/long-names]
  - name: longest-in-the-pod
    containers: [{name: *longest, image: app, volumeMounts: [{name: *longest, mountPath: /data}]}]
    volumes: [{name: *longest, persistentVolumeClaim: {claimName: data}}]
  - name: longest-in-the-daemonset
    fuseMounts: [{name: *longest, mountPath: /scratch}]
    fuseVolumes: [{name: *longest, emptyDir: {}}]
steps:
  - use: parts/dataset.steps.yaml
    with: ${{ row }}
  - use: parts/served.steps.yaml
    with: {dataset: control}
  - name: sidecar-first
    create: parts/pod.yaml
    with: ${{ row }}
    where: >-
      (object.spec.?initContainers.orValue([]) + object.spec.containers).map(c, c.image)
        == ["localhost/fuse:" + row.?dataset.orValue("data"), "app"]
      && object.spec.volumes.filter(v, has(v.persistentVolumeClaim)) == []
      && row.?fuseMounts.orValue([]).all(wanted,
        object.spec[values.sidecars][0].volumeMounts.exists(m, m.mountPath == wanted.mountPath))
