use super::permissions::{Permissions, Setting};
use super::*;
use crate::api::Object;
use crate::plan::example::{CHECK, Example};

const FEATURES: &str = "features: {core: {a: A}, extended: {b: B, c: C}}";

fn needing(features: &str) -> String {
    format!("needs: [{features}]\nsteps: [{CHECK}]")
}

fn featured() -> Example {
    Example::of(&[
        ("suite.yaml", FEATURES),
        ("a.case.yaml", &needing("feature/a")),
        ("b.case.yaml", &needing("feature/b")),
        ("bc.case.yaml", &needing("feature/b, feature/c")),
        ("plain.case.yaml", &needing("")),
    ])
}

#[test]
fn core_cases_are_required_of_everyone_and_extended_ones_of_those_who_claim_all_their_features() {
    let example = featured();
    for (claimed, required) in [
        (vec![], vec!["s/a", "s/plain"]),
        (vec!["b"], vec!["s/a", "s/b", "s/plain"]),
        (vec!["b", "c"], vec!["s/a", "s/b", "s/bc", "s/plain"]),
    ] {
        assert_eq!(profile(&example.plan.suites[0], claimed).required, required);
    }
    let features = profile(&example.plan.suites[0], vec!["b"]).features;
    let levels: Vec<_> = features.iter().map(|it| (&*it.name, it.level, it.cases.len())).collect();
    assert_eq!(
        levels,
        [("a", Level::Core, 1), ("b", Level::Claimed, 1), ("c", Level::Unclaimed, 0)]
    );
}

#[test]
fn a_filter_takes_no_case_out_of_what_is_required() {
    let example = featured();
    let mut selection = example.selection.clone();
    selection.filter.push("s/plain".into());
    let (plan, profiles) = load(&selection).unwrap();
    assert_eq!(plan.cases().count(), 1);
    assert!(profiles[0].required.contains(&"s/a".to_owned()));
}

#[test]
fn a_foreign_test_cannot_certify() {
    let example = Example::of(&[("00-assert.yaml", "{apiVersion: v1, kind: ConfigMap}")]);
    assert!(
        load(&example.selection).unwrap_err().message.starts_with("KUTTL tests cannot certify")
    );
}

/// A case with this step, and what it asks of a cluster whose system has the ConfigMap `system/settings`.
fn asking(step: &str, namespace: Option<&str>) -> (Example, Permissions) {
    let example = Example::of(&[("c.case.yaml", &format!("steps: [{{{step}}}, {CHECK}]"))]);
    let objects = vec![Object(serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "settings", "namespace": "system"}}))];
    let setting = Setting { kinds: kinds::Kinds::defined_by(&objects), objects, namespace };
    let permissions = setting.permissions(&example.row().requirements().unwrap());
    (example, permissions)
}

const PATCH: &str = "patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: system}, data: {a: b}}";
const NODE: &str = "create: {apiVersion: v1, kind: Node, metadata: {name: a}}";

#[test]
fn consent_is_needed_for_commands_everywhere_and_for_the_rest_on_anothers_cluster() {
    let dry_run = format!("{PATCH}, dryRun: true");
    for (step, consent, on_our_own) in [
        ("run: date", Some(Consent::Commands), true),
        (PATCH, Some(Consent::Disturb), false),
        (NODE, Some(Consent::Nodes), false),
        (&dry_run, None, false),
    ] {
        let (example, permissions) = asking(step, None);
        let refusal = |allow: &[Consent], foreign| {
            let terms = Terms { allow: allow.to_vec(), qps: NonZeroU32::MIN };
            preflight::refusal(example.row(), &permissions, &terms, foreign)
        };
        assert_eq!(refusal(&[], true), consent.map(|it| format!("needs --allow {}", it.word())));
        assert_eq!(refusal(&[], false).is_some(), on_our_own, "{step}");
        assert_eq!(refusal(consent.as_slice(), true), None, "{step}");
    }
}

#[test]
fn rights_reach_no_further_than_the_case_does() {
    let rights = |namespace| {
        Vec::from_iter(asking(PATCH, namespace).1.rights.iter().map(ToString::to_string))
    };
    let in_lent_namespace = [
        "list configmaps in lent",
        "watch configmaps in lent",
        "get configmaps named settings in system",
        "patch configmaps named settings in system",
    ];
    assert_eq!(rights(Some("lent")), in_lent_namespace);
    assert!(rights(None).contains(&"create namespaces cluster-wide".to_owned()));
}
