//! `certify --plan`: prints what the cases need as comments, and the roles that grant it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Role};
use kube::api::ObjectMeta;

use super::Terms;
use super::permissions::{Permissions, Right, Setting};
use super::preflight::{refusal, setting};
use crate::cluster::Capability;
use crate::format::row::Row;
use crate::plan::Plan;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::yaml::{comment, write_typed};

const ROLE: &str = "seaworthy-certify";

pub(super) async fn write(
    plan: &Plan,
    terms: &Terms,
    namespace: Option<&str>,
    progress: &Progress,
) -> Result<String, Error> {
    let mut lines = vec![match namespace {
        Some(namespace) => format!("Every row runs in the namespace {namespace}."),
        None => "Each row makes a namespace sw-*, with the ServiceAccount `default`.".to_owned(),
    }];
    lines.push("Nothing is installed. All that is created is deleted again.".to_owned());
    lines.push(
        "Where you may, the Secrets in a row's namespace are listed and watched, so that no report \
         shows their values. That right is not needed, and is not below."
            .to_owned(),
    );
    let (mut rights, mut guesses) = (BTreeSet::new(), BTreeSet::new());
    for planned in &plan.suites {
        let setting = setting(planned, namespace, progress).await?;
        let mut suites = plan.digests.iter().zip(&plan.sources);
        let sources = suites.find(|(suite, _)| suite.name == planned.suite.name);
        let digest = sources.map(|(_, sources)| sources.take().contents.digest());
        lines.push(format!("\nSuite {} {}", planned.suite.name, digest.unwrap_or_default()));
        let mut setup_refused = None;
        for case in planned.setup.iter().chain(&planned.cases) {
            let (permissions, skip) = weigh(case, &setting, terms)?;
            let skip = setup_refused.clone().or(skip);
            if let Some(reason) = &skip {
                lines.push(format!("  {} is skipped: {reason}", case.id));
                setup_refused =
                    setup_refused.or(case.is_setup.then(|| format!("has a setup that {reason}")));
            } else {
                lines.push(format!("  {}", case.id));
                rights.extend(permissions.rights);
                rights.extend(
                    [setting.to_look(), setting.to_prove(), setting.to_explain()]
                        .into_iter()
                        .flatten(),
                );
                guesses.extend(permissions.guesses);
            }
            let would = if skip.is_some() { "if allowed, " } else { "" };
            let commands = permissions.commands.iter().map(|command| format!("runs {command}"));
            let deeds = permissions.writes.into_iter().chain(commands);
            lines
                .extend(deeds.map(|deed| format!("    {would}{}", deed.replace('\n', "\n      "))));
        }
    }
    if !guesses.is_empty() {
        let kinds = Vec::from_iter(guesses).join(", ");
        lines.push(format!(
            "\nTaken to be namespaced, since `install` has no CRD for them: {kinds}"
        ));
    }
    if terms.allow.contains(&super::Consent::Commands) {
        lines.push("\nThe rights that commands need are not known, and not below.".to_owned());
    }
    lines.push("\nBind each role to the user who certifies:".to_owned());
    let mut places: BTreeMap<Option<String>, Vec<Right>> = BTreeMap::new();
    for right in rights.iter().filter(|right| !is_implied(right, &rights)) {
        places.entry(right.namespace.clone()).or_default().push(right.clone());
    }
    let mut roles = String::new();
    for (namespace, rights) in places {
        let (scope, flag) = match &namespace {
            Some(name) => ("", format!(" -n {}", crate::support::exec::shell_line([name]))),
            None => ("cluster", String::new()),
        };
        lines.push(format!(
            "  kubectl create {scope}rolebinding {ROLE}{flag} --{scope}role {ROLE} --user USER"
        ));
        let metadata = ObjectMeta { name: Some(ROLE.into()), namespace, ..Default::default() };
        let rules = Some(rules(&rights));
        roles += "---\n";
        roles += &match metadata.namespace {
            Some(_) => write_typed(&Role { metadata, rules }),
            None => write_typed(&ClusterRole { metadata, rules, aggregation_rule: None }),
        };
    }
    Ok(comment(&lines.join("\n")) + &roles)
}

/// Returns the permissions that a case needs, and any reason why it would not run even with them.
fn weigh(
    case: &Row,
    setting: &Setting,
    terms: &Terms,
) -> Result<(Permissions, Option<String>), Error> {
    let lent = setting.namespace.is_some();
    if let Some(reason) = case.skip_reason(&[Capability::Kubelet].into(), lent) {
        return Ok((Permissions::default(), Some(reason)));
    }
    let permissions = setting.permissions(&case.requirements()?);
    let skip = refusal(case, &permissions, terms, true);
    Ok((permissions, skip))
}

/// Whether a wider right among `all` covers it.
fn is_implied(right: &Right, all: &BTreeSet<Right>) -> bool {
    let wider = [
        Right { name: None, ..right.clone() },
        Right { namespace: None, ..right.clone() },
        Right { namespace: None, name: None, ..right.clone() },
    ];
    wider.iter().any(|wider| wider != right && all.contains(wider))
}

fn rules(rights: &[Right]) -> Vec<PolicyRule> {
    let same_target = |a: &Right, b: &Right| Right { verb: b.verb, ..a.clone() } == *b;
    let rule = |rights: &[Right]| {
        let Right { group, resource, name, .. } = rights[0].clone();
        let verbs = rights.iter().map(|right| right.verb.to_owned()).collect();
        match resource.starts_with('/') {
            true => {
                PolicyRule { non_resource_urls: Some(vec![resource]), verbs, ..Default::default() }
            }
            false => PolicyRule {
                api_groups: Some(vec![group]),
                resources: Some(vec![resource]),
                resource_names: name.map(|name| vec![name]),
                non_resource_urls: None,
                verbs,
            },
        }
    };
    rights.chunk_by(same_target).map(rule).collect()
}
