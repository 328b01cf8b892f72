//! Works out the rights and the consent that a case needs on a cluster that is not ours.

use std::collections::BTreeSet;
use std::fmt;

use super::Consent;
use super::kinds::{Kinds, group};
use crate::api::Object;
use crate::format::requirements::{Access, Act, Identity, Requirements, SystemUse};
use crate::format::verbs::write::WriteVerb;
use crate::support::exec::shell_line;
use crate::system::ready::Workload;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Right {
    /// This is `None` for a right in the whole cluster.
    pub namespace: Option<String>,
    pub group: String,
    /// The resource with its subresource, such as `pods/log`, or a path such as `/metrics`.
    pub resource: String,
    pub name: Option<String>,
    pub verb: &'static str,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{} {}{dot}{}", self.verb, self.resource, self.group)?;
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))?;
        match &self.namespace {
            Some(namespace) => write!(f, " in {namespace}"),
            None => f.write_str(" cluster-wide"),
        }
    }
}

fn rights<'a>(
    namespace: Option<&'a str>,
    group: &'a str,
    resource: &'a str,
    verbs: &'a [&'static str],
) -> impl Iterator<Item = Right> + 'a {
    verbs.iter().map(move |&verb| Right {
        namespace: namespace.map(str::to_owned),
        group: group.to_owned(),
        resource: resource.to_owned(),
        name: None,
        verb,
    })
}

fn to_find_leaders() -> impl Iterator<Item = Right> {
    rights(None, "coordination.k8s.io", "leases", &["list"])
}

#[derive(Default)]
pub(super) struct Permissions {
    pub rights: BTreeSet<Right>,
    pub consents: BTreeSet<Consent>,
    /// Describes each change that the case makes, for the preview.
    pub writes: BTreeSet<String>,
    pub commands: Vec<String>,
    /// The kinds whose plural and scope are assumed.
    pub guesses: BTreeSet<String>,
}

/// A system as its manifests describe it, and where its cases run.
pub(super) struct Setting<'a> {
    pub objects: Vec<Object>,
    pub kinds: Kinds,
    /// The namespace that all rows use. Without one, each row makes its own.
    pub namespace: Option<&'a str>,
}

impl Setting<'_> {
    pub fn workloads(&self) -> impl Iterator<Item = Workload> {
        self.objects.iter().filter_map(Workload::of)
    }

    /// Returns the rights needed to see that the system is ready, and which images it runs.
    pub fn to_look(&self) -> BTreeSet<Right> {
        let mut all = BTreeSet::new();
        for workload in self.workloads() {
            let (home, plural) = (Some(&*workload.namespace), workload.kind.plural());
            all.extend(rights(home, "apps", plural, &["get", "list", "watch"]));
            all.extend(rights(home, "", "pods", &["list", "watch"]));
        }
        all
    }

    /// Returns the rights needed to prove its webhooks, beside those for the writes of its cases.
    pub fn to_prove(&self) -> BTreeSet<Right> {
        let calls_out = |object: &Object| {
            object.kind().ends_with("WebhookConfiguration")
                || object.0["spec"]["conversion"]["strategy"] == "Webhook"
        };
        let needed = [
            ("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "list"),
            ("admissionregistration.k8s.io", "validatingwebhookconfigurations", "list"),
            ("apiextensions.k8s.io", "customresourcedefinitions", "list"),
            ("", "namespaces", "list"),
            ("", "/metrics", "get"),
        ];
        let mut all = BTreeSet::new();
        if self.objects.iter().any(calls_out) {
            for (group, resource, verb) in needed {
                all.extend(rights(None, group, resource, &[verb]));
            }
        }
        all
    }

    /// Returns the rights needed to show a failure's events.
    pub fn to_explain(&self) -> BTreeSet<Right> {
        rights(self.namespace, "", "events", &["list"]).collect()
    }

    pub fn permissions(&self, requirements: &Requirements) -> Permissions {
        let mut permissions = Permissions::default();
        if self.namespace.is_none() {
            let verbs = ["create", "get", "list", "delete"];
            permissions.rights.extend(rights(None, "", "namespaces", &verbs));
            permissions.rights.extend(rights(None, "", "serviceaccounts", &["create"]));
        }
        requirements.accesses.iter().for_each(|access| self.add(access, &mut permissions));
        for (used, workload) in
            requirements.uses.iter().flat_map(|used| self.workloads().map(move |it| (used, it)))
        {
            let home = Some(&*workload.namespace);
            permissions.rights.extend(self.to_look());
            permissions.rights.extend(rights(home, "", "pods/log", &["get"]));
            match used {
                SystemUse::Logs => {}
                SystemUse::Metrics => {
                    permissions.rights.extend(rights(home, "", "pods/proxy", &["get"]))
                }
                SystemUse::Serving => {
                    permissions.rights.extend(rights(home, "", "pods/proxy", &["get"]));
                    permissions.rights.extend(rights(home, "", "services", &["get"]));
                }
                SystemUse::Http(method) => {
                    permissions.rights.extend(rights(home, "", "pods/proxy", &[method.verb()]));
                    permissions.consents.extend((!method.is_safe()).then_some(Consent::Disturb));
                }
                SystemUse::Leases => permissions.rights.extend(to_find_leaders()),
                SystemUse::Stop => {
                    let scale = format!("{}/scale", workload.kind.plural());
                    permissions.rights.extend(rights(home, "apps", &scale, &["get", "patch"]));
                    permissions.rights.extend(rights(home, "", "pods", &["delete"]));
                    permissions.rights.extend(self.to_prove().into_iter().chain(to_find_leaders()));
                    permissions.writes.insert(format!("scales {workload} to nothing, and back"));
                }
                SystemUse::Restart => {
                    permissions.rights.extend(rights(home, "", "pods", &["delete"]));
                    permissions.rights.extend(self.to_prove());
                    permissions.writes.insert(format!("deletes the pods of {workload}"));
                }
            }
        }
        if [SystemUse::Restart, SystemUse::Stop].iter().any(|it| requirements.uses.contains(it)) {
            permissions.consents.insert(Consent::Disturb);
        }
        for Identity { resource, name, namespace, in_own_namespace } in &requirements.identities {
            let namespace = if *in_own_namespace { self.namespace } else { namespace.as_deref() };
            let any = rights(namespace, "", resource, &["impersonate"]);
            permissions.rights.extend(any.map(|right| Right { name: name.clone(), ..right }));
            let reviews = rights(None, "authorization.k8s.io", "subjectaccessreviews", &["create"]);
            permissions.rights.extend(reviews);
        }
        for command in &requirements.commands {
            permissions.consents.insert(Consent::Commands);
            permissions.commands.push(shell_line(command));
        }
        permissions
    }

    fn add(&self, access: &Access, permissions: &mut Permissions) {
        let (source, kind) = (&access.source, self.kinds.find(&access.source));
        let at_home = kind.namespaced && access.in_own_namespace;
        let namespace = match at_home {
            true => self.namespace,
            false => source.namespace.as_deref().filter(|_| kind.namespaced),
        };
        permissions.guesses.extend(kind.guessed.then(|| format!("{}.{}", source.kind, kind.group)));
        let mut need = |subresource: &str, verbs: &[&'static str]| {
            let resource = format!("{}{subresource}", kind.plural);
            permissions.rights.extend(rights(namespace, &kind.group, &resource, verbs).map(
                |right| {
                    let by_name =
                        !at_home && matches!(right.verb, "get" | "patch" | "update" | "delete");
                    Right {
                        name: access.name.clone().filter(|_| by_name && access.is_fixed),
                        ..right
                    }
                },
            ));
        };
        let find = if access.name.is_some() { "get" } else { "list" };
        let part: String = access.subresource.iter().map(|name| format!("/{name}")).collect();
        let (verb, dry_run, status) = match access.act {
            Act::Watch => return need("", &["list", "watch"]),
            Act::Read if part.is_empty() => return need("", &[find]),
            Act::Read => return need(&part, &["get"]),
            Act::Send(method) => {
                need("", &[find]);
                // The proxy is asked for a name with a scheme and a port.
                let any_name =
                    rights(namespace, "", &format!("{}{part}", kind.plural), &[method.verb()])
                        .collect::<Vec<_>>();
                permissions.rights.extend(any_name.into_iter().chain(rights(
                    namespace,
                    "",
                    "pods",
                    &["list"],
                )));
                return permissions
                    .consents
                    .extend((!method.is_safe() && !at_home).then_some(Consent::Disturb));
            }
            Act::Write { verb, dry_run, status } => (verb, dry_run, status),
        };
        let of_system =
            !at_home && self.installs(access, &kind.group, kind.namespaced.then_some(namespace));
        let makes =
            matches!(verb, WriteVerb::Create | WriteVerb::Apply) && !of_system && part.is_empty();
        if verb != WriteVerb::Create || !part.is_empty() {
            need("", &[find]);
        }
        match verb {
            WriteVerb::Create => need(&part, &["create"]),
            WriteVerb::Apply if makes => need("", &["create", "get", "patch"]),
            WriteVerb::Apply | WriteVerb::Patch => need(&part, &["patch"]),
            WriteVerb::Replace => need(&part, &["update"]),
            WriteVerb::Delete => need("", &["delete"]),
        }
        if status
            && kind.has_status
            && part.is_empty()
            && !matches!(verb, WriteVerb::Replace | WriteVerb::Delete)
        {
            need("/status", &["patch"]);
        }
        if dry_run {
            return;
        }
        if makes {
            need("", &["get", "delete"]);
            // `clean` finds by label what does not go with a namespace.
            if !at_home || self.namespace.is_some() {
                need("", &["list"]);
            }
        }
        if of_system {
            permissions.consents.insert(Consent::Disturb);
        }
        if matches!((&*kind.group, &*source.kind), ("", "Node") | ("storage.k8s.io", "CSINode")) {
            permissions.consents.insert(Consent::Nodes);
        }
        if makes || of_system {
            let what = if makes { "creates" } else { "changes the system's" };
            permissions.writes.insert(format!("{what} {}", describe(access, at_home, namespace)));
        }
    }

    /// Whether the objects of `access`, which are of this `api_group`, are in the system's manifests.
    /// A cluster-wide kind has no `namespace` to compare.
    fn installs(&self, access: &Access, api_group: &str, namespace: Option<Option<&str>>) -> bool {
        self.objects.iter().any(|object| {
            (group(object.api_version()), object.kind()) == (api_group, &access.source.kind)
                && Some(object.name()) == access.name.as_deref()
                && namespace.is_none_or(|namespace| object.namespace() == namespace)
        })
    }
}

/// Names the objects of a write, and their place unless they are `at_home` in the row's namespace.
fn describe(access: &Access, at_home: bool, namespace: Option<&str>) -> String {
    let name = access.name.iter().map(|name| format!(" {name}")).collect::<String>();
    let place = match namespace {
        _ if at_home => String::new(),
        Some(namespace) => format!(", in {namespace}"),
        None => ", cluster-wide".to_owned(),
    };
    format!("{}{name}{place}", access.source.kind)
}
