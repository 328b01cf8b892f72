//! Before anything is written: who we are, whether the cluster is well, and which cases may run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroupList;

use super::kinds::Kinds;
use super::permissions::{Permissions, Right, Setting};
use super::{Consent, Terms, images};
use crate::api::{Api, Object, Request};
use crate::cluster::kubeconfig;
use crate::engine;
use crate::engine::write_guard::WriteGuard;
use crate::format::row::Row;
use crate::format::system::SystemSpec;
use crate::plan::{Plan, Planned};
use crate::report::certificate::{Certificate, Image};
use crate::supervisor::cluster_lease::ClusterLease;
use crate::support::error::{Doing, Error, InputError};
use crate::support::progress::Progress;
use crate::support::timeouts::Scale;
use crate::system::ready::Workload;
use crate::system::request::ObserveOnly;

/// How many missing rights one skip names.
const NAMED: usize = 4;

/// What the checks before a certification have found.
#[derive(Default)]
pub(crate) struct Preflight {
    /// The reason for each case that may not run, by its id.
    pub refusals: HashMap<String, String>,
    server: String,
    identity: String,
    limits: Vec<String>,
    /// On a cluster that is not ours, each system that it has, by the system's file.
    systems: HashMap<Option<std::path::PathBuf>, InstalledSystem>,
}

/// What the cases may do with a system that somebody else has installed.
struct InstalledSystem {
    observe_only: ObserveOnly,
    write_guard: Arc<WriteGuard>,
    workloads: Vec<Workload>,
}

pub(super) async fn setting<'a>(
    planned: &Planned,
    namespace: Option<&'a str>,
    progress: &Progress,
) -> Result<Setting<'a>, Error> {
    let mut objects: Vec<Object> = Vec::new();
    if let Some(system) = &planned.suite.system {
        let manifests = crate::system::install::render(system, None, progress).await?;
        objects.extend(manifests.into_iter().map(|manifest| manifest.object));
    }
    Ok(Setting { kinds: Kinds::defined_by(&objects), objects, namespace })
}

/// Why the terms keep a case from running. On a cluster of our own, only commands need consent.
pub(super) fn refusal(
    case: &Row,
    permissions: &Permissions,
    terms: &Terms,
    foreign: bool,
) -> Option<String> {
    if case.suite.system.is_none() && case.settings.first_use_of_system().is_some() {
        return Some("needs a system; describe it with --system".to_owned());
    }
    if foreign && case.settings.upgrades.is_some() {
        return Some("would upgrade a system that this run did not install".to_owned());
    }
    let lacking: Vec<_> = (permissions.consents.iter())
        .filter(|&consent| {
            (foreign || *consent == Consent::Commands) && !terms.allow.contains(consent)
        })
        .map(|consent| consent.word())
        .collect();
    (!lacking.is_empty()).then(|| format!("needs --allow {}", lacking.join(",")))
}

impl Preflight {
    pub async fn run(
        plan: &Plan,
        terms: &Terms,
        cluster: &ClusterLease,
        namespace: Option<&str>,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let (api, info) = (cluster.api(), cluster.info());
        let foreign = !info.traits().is_ours;
        let url = kubeconfig::settings(&info.kubeconfig, info.provider).await?.cluster_url;
        // A user name and a password could stand before the host.
        let server = url.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or("");
        let mut found = Self {
            server: format!("{}://{server}", url.scheme_str().unwrap_or("https")),
            identity: identity(api).await,
            limits: vec![info.traits().limits.to_owned()],
            ..Self::default()
        };
        found.limits.extend(
            Scale::current()
                .map(|scale| format!("every timeout was {scale} times as long as the suites say")),
        );
        progress.say(format_args!("server: {}\nidentity: {}", found.server, found.identity));
        if foreign {
            check_health(api, namespace).await?;
        }
        let mut access = Rights { api, answers: BTreeMap::new() };
        for planned in &plan.suites {
            let mut setting = setting(planned, namespace, progress).await?;
            let (mut setup_refused, mut follow, mut deniers) = (None, false, BTreeSet::new());
            for case in planned.setup.iter().chain(&planned.cases) {
                if case.unclaimed().is_some() {
                    continue;
                }
                let requirements = case.requirements()?;
                for used in requirements.accesses.iter().filter(|_| foreign) {
                    setting.kinds.discover(api, &used.source).await;
                }
                let permissions = setting.permissions(&requirements);
                let missing = if foreign { access.lacks(&permissions.rights).await? } else { None };
                let reasons = [refusal(case, &permissions, terms, foreign), missing];
                let own = reasons.into_iter().flatten().reduce(|a, b| format!("{a}, and {b}"));
                match setup_refused.clone().or(own) {
                    None => follow |= !requirements.uses.is_empty(),
                    Some(reason) if case.is_setup => {
                        setup_refused = Some(format!("has a setup that {reason}"))
                    }
                    Some(reason) => drop(found.refusals.insert(case.id.clone(), reason)),
                }
                deniers.extend(requirements.deniers);
            }
            if foreign {
                found.add_installed(planned, setting, terms, &mut access, follow, deniers).await?;
            }
        }
        Ok(found)
    }

    async fn add_installed(
        &mut self,
        planned: &Planned,
        setting: Setting<'_>,
        terms: &Terms,
        access: &mut Rights<'_>,
        follow: bool,
        deniers: BTreeSet<String>,
    ) -> Result<(), Error> {
        let suite = &planned.suite.name;
        let unseen = access.lacks(&setting.to_look()).await?;
        let unproved = access.lacks(&setting.to_prove()).await?;
        let observe_only = ObserveOnly {
            rate: terms.qps,
            look: unseen.is_none(),
            prove: unproved.is_none(),
            follow,
        };
        self.limits
            .extend(unseen.map(|why| {
                format!("{suite}: to see the system's workloads and images, one {why}")
            }));
        self.limits.extend(
            unproved.map(|why| format!("{suite}: to prove the system's webhooks, one {why}")),
        );
        if setting.objects.is_empty() {
            self.limits.push(format!("{suite}: no manifests describe the system, so its workloads, images and webhooks were not looked at"));
        }
        let workloads = setting.workloads().filter(|_| observe_only.look).collect();
        let may_disturb = terms.allow.contains(&Consent::Disturb);
        let write_guard = Arc::new(WriteGuard::new(&setting.objects, may_disturb));
        let file = planned.suite.system.as_ref().map(|system| system.file.clone());
        let installed = self.systems.entry(file).or_insert(InstalledSystem {
            observe_only,
            write_guard,
            workloads,
        });
        installed.observe_only.follow |= follow;
        installed.write_guard.expect_denials_of(deniers);
        Ok(())
    }

    fn installed(&self, system: Option<&SystemSpec>) -> Option<&InstalledSystem> {
        self.systems.get(&system.map(|system| Path::to_owned(&system.file)))
    }

    /// What the run may do to a system. On a cluster of our own there is no limit.
    pub fn access(&self, system: Option<&SystemSpec>) -> engine::Access {
        let installed = self.installed(system);
        engine::Access {
            observe_only: installed.map(|it| it.observe_only),
            write_guard: installed.map(|it| it.write_guard.clone()),
        }
    }

    pub fn attest(&self, certificate: &mut Certificate) {
        certificate.server = Some(self.server.clone());
        certificate.identity = Some(self.identity.clone());
        certificate.limits.clone_from(&self.limits);
    }

    /// What the system runs, now that it is ready.
    pub async fn images(
        &self,
        cluster: &ClusterLease,
        system: &SystemSpec,
        progress: &Progress,
    ) -> Result<Vec<Image>, Error> {
        match self.installed(Some(system)) {
            Some(installed) => images::of_pods(cluster.api(), &installed.workloads).await,
            None if cluster.info().traits().loads_images && !system.images.is_empty() => {
                let manifests = crate::system::install::render(system, None, progress).await?;
                let workloads: Vec<_> =
                    manifests.iter().filter_map(|it| Workload::of(&it.object)).collect();
                images::of_pods(cluster.api(), &workloads).await
            }
            None if !cluster.info().traits().runs_containers && !system.images.is_empty() => {
                let pods = images::on_simulated_nodes(cluster.api()).await?;
                Ok([pods, images::of_processes(system)?].concat())
            }
            None => images::of_processes(system),
        }
    }
}

async fn identity(api: &Api) -> String {
    let reviews = kube::Api::<SelfSubjectReview>::all(api.client().clone());
    match reviews.create(&Default::default(), &Default::default()).await {
        Ok(review) => review.status.and_then(|it| it.user_info?.username).unwrap_or_default(),
        Err(error) => format!("unknown ({error})"),
    }
}

/// Refuses a cluster with faults that would look like the system's.
async fn check_health(api: &Api, namespace: Option<&str>) -> Result<(), Error> {
    let sick = |what: String| {
        Error::Setup(format!("the cluster is not well, so the system was not judged: {what}"))
    };
    match api.send(&Request::get("/readyz")).await {
        Err(error) if !matches!(error.code(), Some(403 | 404)) => {
            let text = error.to_string();
            let failed: Vec<_> = text.lines().filter(|line| !line.starts_with("[+]")).collect();
            return Err(sick(failed.join("; ")));
        }
        _ => {}
    }
    let Some(name) = namespace else {
        // While an aggregated API is down, no namespace can be deleted.
        let groups: APIGroupList = api
            .send(&Request::get("/apis"))
            .await
            .and_then(|it| it.json())
            .doing("list the API groups")?;
        for version in
            groups.groups.iter().flat_map(|group| &group.versions).map(|it| &it.group_version)
        {
            api.resources_of(version).await.map_err(|error| {
                sick(format!(
                    "the API {version} is down, which blocks the deletion of namespaces: {error}"
                ))
            })?;
        }
        return Ok(());
    };
    match kube::Api::<Namespace>::all(api.client().clone()).get_opt(name).await {
        Ok(None) => Err(InputError::new(format_args!("there is no namespace `{name}`")).into()),
        Ok(Some(found)) if found.metadata.deletion_timestamp.is_some() => {
            Err(sick(format!("the namespace {name} is being deleted")))
        }
        _ => Ok(()),
    }
}

/// Asks the server about each right once.
struct Rights<'a> {
    api: &'a Api,
    answers: BTreeMap<Right, bool>,
}

impl Rights<'_> {
    /// The rights that are missing, in words.
    async fn lacks(&mut self, rights: &BTreeSet<Right>) -> Result<Option<String>, Error> {
        let mut missing = Vec::new();
        for right in rights {
            if !self.answers.contains_key(right) {
                self.answers.insert(right.clone(), self.ask(right).await?);
            }
            missing.extend((!self.answers[right]).then_some(right));
        }
        // A missing right to create tells the reader more than the rights to clean up, so it comes
        // first.
        missing.sort_by_key(|right| right.verb != "create");
        let mut named: Vec<_> = missing.iter().take(NAMED).map(ToString::to_string).collect();
        named.extend((missing.len() > NAMED).then(|| format!("{} more", missing.len() - NAMED)));
        Ok((!missing.is_empty()).then(|| format!("needs permission to {}", named.join("; "))))
    }

    async fn ask(&self, right: &Right) -> Result<bool, Error> {
        let Right { namespace, group, resource, name, verb } = right.clone();
        let (mut spec, verb) = (SelfSubjectAccessReviewSpec::default(), Some(verb.to_owned()));
        if resource.starts_with('/') {
            spec.non_resource_attributes =
                Some(NonResourceAttributes { path: Some(resource), verb });
        } else {
            let mut parts = resource.split('/').map(str::to_owned);
            let (group, resource, subresource) = (Some(group), parts.next(), parts.next());
            spec.resource_attributes = Some(ResourceAttributes {
                namespace,
                group,
                resource,
                subresource,
                name,
                verb,
                ..Default::default()
            });
        }
        let question = serde_json::json!(SelfSubjectAccessReview { spec, ..Default::default() });
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
        let answer = self.api.send(&Request::create(path, &question)).await;
        let answer: SelfSubjectAccessReview =
            answer.and_then(|it| it.json()).doing(format_args!("ask whether we may {right}"))?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}
