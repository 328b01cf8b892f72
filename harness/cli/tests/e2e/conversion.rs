//! `roundTrip` against conversion webhooks that keep, lose and garble fields.

use serde_json::json;

use crate::cases::table;
use crate::clusters::exclusive;
use crate::webhook_server::Server;
use crate::webhook_support::crd;

#[test]
fn a_round_trip_passes_only_if_every_version_keeps_every_field() {
    let server = Server::start();
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut narrower = crd("pruned.test", spec.clone(), None);
    narrower["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let crds = json!([
        crd("renames.test", spec.clone(), Some(server.at("convert-renames"))),
        crd("forgets.test", spec, Some(server.at("convert-forgets"))),
        narrower,
    ]);
    let cases = "
passed-renamed:
  - roundTrip: {apiVersion: renames.test/v1, W, spec: {size: 2, colour: red}}
    as: views
  - {run: 'true', where: 'views.v2.spec.replicas == 2 && views.v1.spec.size == 2'}
passed-from-the-other-version:
  - roundTrip: {apiVersion: renames.test/v2, W, spec: {replicas: 2}}
passed-made-earlier:
  - create: {apiVersion: renames.test/v1, W, spec: {size: 2}}
  - roundTrip: {apiVersion: renames.test/v1, W}
failed-forgotten:
  - roundTrip: {apiVersion: forgets.test/v1, W, spec: {size: 2, colour: red}}
failed-forgotten-on-the-way-to-storage:
  - roundTrip: {apiVersion: forgets.test/v2, W, spec: {size: 2, colour: red}}
passed-allowed-to-forget:
  - roundTrip: {apiVersion: forgets.test/v1, W, spec: {size: 2, colour: red}}
    ignore: [spec.colour]
failed-pruned:
  - roundTrip: {apiVersion: pruned.test/v1, W, spec: {size: 2, colour: red}}
passed-built-in:
  - roundTrip:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: a}
      spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
";
    let project = table("", &cases.replace(" W", " kind: Widget, metadata: {name: w}"))
        .file("system.yaml", "{name: widgets, install: [{manifests: crds.json}]}")
        .file("crds.json", crds.to_string());
    let outcome = project.run(&["s", "--system", ".", "--cluster", &exclusive().name]);
    outcome.verdicts_as_named().says("spec.colour");
    assert!(server.calls("convert-renames").len() >= 6);

    let one_version = "one:\n  - roundTrip: {CM, metadata: {name: a}}";
    table("", one_version).run_shared(&["s"]).exits(2).says("no other version of ConfigMap");
}
