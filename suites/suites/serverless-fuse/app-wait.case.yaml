description: on request the app gets a postStart hook that waits for its own mount
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: [feature/app-wait]
rows:
  - {name: plain, path: /data}
  - {name: space-in-path, path: /training data}
steps:
  - use: parts/served.steps.yaml
  - name: hooks
    create: parts/pod.yaml
    with: &pod
      labels: {serverless.fluid.io/inject: "true", app.poststart.fluid.io/inject: "true"}
      containers:
        - {name: app, image: app, volumeMounts: &mounts [{name: input, mountPath: "${{ row.path }}"}]}
        - {name: own-hook, image: app, volumeMounts: *mounts, lifecycle: {postStart: {exec: {command: [warm-up]}}}}
        - {name: no-dataset, image: app}
    where: >-
      differences({"spec": {"containers": sent.spec.containers}}, object) == []
      && object.spec.containers.filter(c, c.image == "app" && has(c.lifecycle)).map(c, c.name) == ["app", "own-hook"]
  - name: path-is-one-word
    create: parts/pod.yaml
    with: *pod
    where: >-
      object.spec.containers.filter(c, c.name == "app")[0].lifecycle.postStart.exec.command.exists(word,
        word == row.path
        || ["'" + row.path + "'", '"' + row.path + '"', row.path.replace(" ", "\\ ")].exists(form, word.contains(form)))
