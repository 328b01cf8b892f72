description: the pod names the datasets that it uses
namespaceLabels: {fluid.io/enable-injection: "true"}
needs: [feature/usage]
steps:
  - use: parts/dataset.steps.yaml
    with: {dataset: model}
  - use: parts/served.steps.yaml
  - name: annotated
    create: parts/pod.yaml
    with:
      containers:
        - {name: app, image: app, volumeMounts: [{name: a, mountPath: /model}, {name: b, mountPath: /data}]}
      volumes:
        - {name: a, persistentVolumeClaim: {claimName: model}}
        - {name: b, persistentVolumeClaim: {claimName: data}}
    where: object.metadata.annotations["fluid.io/datasets-in-use"] == "data,model"
