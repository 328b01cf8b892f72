//! `rejected` passes for the refusal that it names and for no other, and `user` acts as that user.

use serde_json::json;

use crate::cases::table;
use crate::support::shared;
use crate::webhook_server::Server;
use crate::webhook_support::{apply, configuration, crd, hook};

#[test]
fn validation_is_told_by_its_field_and_no_mistake_of_the_case_is_a_refusal() {
    let spec = json!({
        "type": "object", "required": ["size"],
        "properties": {
            "size": {"type": "integer", "minimum": 1},
            "sizeLimit": {"type": "integer", "maximum": 9},
            "ports": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string", "maxLength": 3}}}},
            "zone": {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "zone is fixed"}]},
        },
    });
    apply(shared(), crd("refusals.test", spec, None));
    shared().await_crd("widgets.refusals.test");
    let cases = "
passed-schema:
  - {create: {W, spec: {size: 0}}, rejected: {field: .spec.size}}
  - {create: {W, spec: {}}, rejected: {by: Validation, field: spec.size, code: 422}}
  - {create: {W, spec: {size: 1, ports: [{name: a}, {name: long}]}}, rejected: {field: 'spec.ports[1].name'}}
  - {create: {W, spec: {size: many}}, rejected: true}
passed-rule:
  - create: {W, spec: {size: 1, zone: a}}
  - {patch: {W, spec: {zone: b}}, rejected: {field: spec.zone, message: zone is fixed}}
passed-built-in:
  - create: {CM, metadata: {name: a}, immutable: true, data: {a: b}}
  - {patch: {CM, metadata: {name: a}, data: {a: c}}, rejected: {field: data, message: immutable}}
  - {create: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 70000}]}}, rejected: {field: 'spec.ports[0].port'}}
passed-asked-for:
  - {create: {W, spec: {size: 1, colour: red}}, rejected: {by: Decoding}}
  - create: {W, spec: {size: 1}}
  - {create: {W, spec: {size: 1}}, rejected: {code: 409}}
failed-accepted:
  - {create: {W, spec: {size: 1}}, rejected: true}
failed-one-of-two-accepted:
  - {create: [{W, spec: {size: 0}}, {W, spec: {size: 1}}], rejected: true}
failed-other-field:
  - {create: {W, spec: {size: 1, sizeLimit: 10}}, rejected: {field: spec.size}}
failed-other-message:
  - {create: {W, spec: {size: 0}}, rejected: {field: spec.size, message: too large}}
failed-field-and-message-of-two-causes:
  - {create: {W, spec: {size: 0, sizeLimit: 10}}, rejected: {field: spec.size, message: less than or equal to 9}}
failed-other-denier:
  - {create: {W, spec: {size: 0}}, rejected: {by: ResourceQuota}}
failed-misspelt-field:
  - {create: {W, spec: {size: 1, sizeLimt: 10}}, rejected: true}
failed-already-there:
  - create: {W, spec: {size: 1}}
  - {create: {W, spec: {size: 1}}, rejected: true}
failed-not-there:
  - {patch: {W, spec: {size: 0}}, rejected: true}
";
    let cases =
        cases.replace("W,", "apiVersion: refusals.test/v1, kind: Widget, metadata: {name: w},");
    table("", &cases).run_shared(&["s"]).verdicts_as_named().says("spec.sizeLimit");
}

#[test]
fn quota_and_other_admission_refuse_but_an_outage_does_not() {
    let server = Server::start();
    let hooks = ["hang-up", "deny"]
        .map(|path| hook(&format!("refusals-{path}"), server.at(path), json!({})));
    let before = "  - create: {apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}";
    let cases = "
passed-quota:
  - create: {apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {secrets: 0}}}
  - create: {apiVersion: v1, kind: Secret, metadata: {name: a}}
    dryRun: true
    until: rejected
    rejected: {by: ResourceQuota, message: exceeded quota}
passed-limit-range:
  - create: {apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, max: {cpu: 1}}]}}
  - create: {POD, resources: {limits: {cpu: 2}}}]}}
    dryRun: true
    until: rejected
    rejected: {by: LimitRange}
passed-pod-security:
  - {create: {POD}]}}, rejected: {by: PodSecurity}}
namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}
passed-webhook:
  - {create: {CM, metadata: {name: a, labels: {refusals-deny: 'yes'}}}, rejected: true}
failed-webhook-is-down:
  - {create: {CM, metadata: {name: a, labels: {refusals-hang-up: 'yes'}}}, rejected: true}
failed-webhook-is-down-whatever-the-code:
  - {create: {CM, metadata: {name: a, labels: {refusals-hang-up: 'yes'}}}, rejected: {code: 500}}
";
    let pod = "apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {serviceAccountName: own, containers: [{name: a, image: a";
    let system = "{name: hooks, install: [{manifests: hooks.json}], webhooks: {excused: {refusals-hang-up.test.io: it is down}}}";
    let project = table(before, &cases.replace("POD", pod))
        .file("hooks.json", configuration("Validating", "refusals", &hooks).to_string())
        .file("system.yaml", system);
    let cluster = crate::clusters::exclusive();
    project.run(&["s", "--system", ".", "--cluster", &cluster.name]).verdicts_as_named();
}

#[test]
fn a_user_has_the_rights_that_the_case_has_just_given_and_no_others() {
    let before = "
  - create:
      - {CM, metadata: {name: a}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
      - {RBAC, kind: Role, metadata: {name: r}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [get, patch]}]}
      - RBAC
        kind: RoleBinding
        metadata: {name: r}
        roleRef: {kind: Role, name: r}
        subjects: [{kind: Group, name: editors}, {kind: ServiceAccount, name: robot}]";
    let cases = "
passed-allowed:
  - {patch: {CM, metadata: {name: a}, data: {a: b}}, user: {name: ann, groups: [editors]}}
  - {get: {CM, metadata: {name: a}}, user: 'system:serviceaccount:${{ namespace }}:robot', where: object.data.a == 'b'}
passed-forbidden:
  - {delete: {CM, metadata: {name: a}}, user: {name: ann, groups: [editors]}, rejected: {by: RBAC}}
  - {get: {apiVersion: v1, kind: Secret}, user: ann, rejected: {code: 403}}
  - expect: {CM, metadata: {name: a}}
failed-has-the-right:
  - {patch: {CM, metadata: {name: a}, data: {a: b}}, user: {name: ann, groups: [editors]}, rejected: {by: RBAC}}
failed-lacks-the-right:
  - {patch: {CM, metadata: {name: a}, data: {a: b}}, user: ann}
failed-never-got-to-validation:
  - {patch: {CM, metadata: {name: a}, data: {'a b': c}}, user: ann, rejected: true}
failed-invalid-is-not-forbidden:
  - {patch: {CM, metadata: {name: a}, data: {'a b': c}}, user: {name: ann, groups: [editors]}, rejected: {by: RBAC}}
passed-misspelt-account:
  - {delete: {CM, metadata: {name: a}}, user: 'system:serviceaccount:${{ namespace }}:robto', rejected: {by: RBAC}}
";
    let before = before.replace("RBAC", "apiVersion: rbac.authorization.k8s.io/v1");
    table(&before, cases).run_shared(&["s"]).verdicts_as_named().says("no ServiceAccount");
}
