description: an edit of each child is undone
needs: feature/sample
timeout: ${{ values.timeout }}
steps:
  - use: parts/sample.steps.yaml
  - children: {except: "${{ values.unrepaired }}"}
    as: made
  - name: ${{ item.kind }}
    use: parts/edit-child.steps.yaml
    each: >-
      ${{ made.filter(o, o.kind in values.edits
        || o.kind in ["Deployment", "StatefulSet", "DaemonSet"]
        || (o.kind == "Service" && has(o.spec.selector))
        || (o.kind == "ConfigMap" && has(o.data) && !o.?immutable.orValue(false))) }}
    serial: true
    with:
      edit: >-
        ${{ item.kind in values.edits ? values.edits[item.kind] : [{
          "op": "replace",
          "value": item.kind in ["ConfigMap", "Service"] ? "edited" : "localhost/edited",
          "path": item.kind == "ConfigMap" ? "/data/" + item.data.map(k, k).sort()[0]
            : item.kind == "Service"
              ? "/spec/selector/" + item.spec.selector.map(k, k).sort()[0].replace("/", "~1")
            : "/spec/template/spec/containers/0/image"}] }}
    as: edited
  - skip: the suite knows no edit for any child of the operator; give one in `values.edits`
    if: size(edited) == 0
  - use: parts/ready.steps.yaml
