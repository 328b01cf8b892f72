//! Collects the diagnostics of a case that is over: its timeline, and the files of its evidence.

pub(crate) mod failure;
pub(crate) mod simulation;
pub(crate) mod timeline;
mod warnings;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;

use super::context::Context;
use crate::api::{Object, Request};
use crate::format::requirements::NAMESPACE_PREFIX;
use crate::format::system::LogLine;
use crate::report::files::EVIDENCE;
use crate::report::{CaseReport, Lane, Moment};
use crate::support::log_level::LoggedError;
use crate::support::timeouts::scaled;

/// The most moments that each lane keeps, for a case that passed and for any other.
const MOMENTS: (usize, usize) = (50, 300);
/// How many cases on one system leave a folder. Each costs a list of every kind.
const FOLDERS: usize = 20;
const LOG_LINES: usize = 10_000;
/// How many of a case's objects outside its namespace are read. Each costs a request.
const CREATED: usize = 100;

/// Adds the timeline and the evidence, as far as they can be read quickly. The verdict does not
/// depend on them.
pub(super) async fn give(context: &Context, report: &mut CaseReport) {
    let troubled = report.finding.is_some();
    let wants_folder = troubled
        && report.reason.is_none()
        && !context.environment.options.without_system
        && context.environment.folders.fetch_add(1, Ordering::Relaxed) < FOLDERS;
    let fetch = async {
        let objects = if wants_folder { objects(context).await } else { Vec::new() };
        let (events, lines) = tokio::join!(events(context), log(context));
        if !troubled {
            failure::learn_secrets(context).await;
        }
        (objects, events.unwrap_or_default(), lines.unwrap_or_default())
    };
    let Ok((objects, events, lines)) =
        tokio::time::timeout(scaled(Duration::from_secs(20)), fetch).await
    else {
        return;
    };

    let limit = if troubled { MOMENTS.1 } else { MOMENTS.0 };
    let (revisions, mut left_out) = timeline::revisions(context, limit);
    let logged = lines.iter().filter(|line| concerns(context, line)).map(|line| Moment {
        marked: LoggedError::of(&line.text).is_some(),
        ..Moment::new(Lane::Log, &line.process, context.timeline.at(line.time), &line.text)
    });
    let (requests, earlier) = timeline::requests(context, limit);
    left_out += earlier;
    let mut moments = [revisions, requests].concat();
    for mut lane in [context.timeline.steps(), events.clone(), logged.collect()] {
        let excess = lane.len().saturating_sub(limit);
        left_out += excess;
        moments.extend(lane.drain(excess..));
    }
    moments.sort_by(|a, b| a.at.total_cmp(&b.at));
    report.timeline = moments.into_iter().map(Moment::scrubbed).collect();
    report.moments_left_out = (left_out > 0).then_some(left_out);

    if wants_folder {
        let contents = [
            serde_json::to_string(&objects).unwrap_or_default(),
            events.iter().map(|event| format!("{}: {}\n", event.subject, event.text)).collect(),
            lines[lines.len().saturating_sub(LOG_LINES)..].iter().map(LogLine::stamped).collect(),
        ];
        // Secrets' values are hidden when the files are written, since more may be known by then.
        report.evidence = EVIDENCE.into_iter().zip(contents).collect();
    }
}

/// Returns every object in the namespace, those that the case has created elsewhere, and the last
/// state of the others that it has watched.
async fn objects(context: &Context) -> Vec<Object> {
    let environment = &context.environment;
    let watched = context.records().flat_map(|record| record.entries());
    let mut found: Vec<Object> =
        watched.filter_map(|entry| entry.change.object().map(|it| Object::clone(it))).collect();
    found.retain(|object| context.concerns(object));
    for created in context.created_objects.outside_namespace().iter().take(CREATED) {
        found.extend(created.find(&environment.api).await.ok().flatten());
    }
    // A namespace from `--namespace` holds other people's objects too.
    if environment.options.namespace.is_none() {
        for resource in environment.namespaced_resources().await.unwrap_or_default() {
            let listing = environment
                .api
                .list(&resource, Request::get(resource.path(Some(&context.namespace), None)))
                .await;
            found.extend(listing.into_iter().flat_map(|listing| listing.objects));
        }
    }
    let latest: BTreeMap<String, Object> =
        found.into_iter().map(|object| (object.to_string(), object)).collect();
    latest.into_values().map(presentable).collect()
}

fn presentable(mut object: Object) -> Object {
    if let Some(metadata) = object.0["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    crate::support::secrets::learn(&object.0);
    object
}

async fn events(context: &Context) -> Option<Vec<Moment>> {
    let api = kube::Api::<Event>::namespaced(
        context.environment.api.client().clone(),
        &context.namespace,
    );
    let events =
        api.list(&ListParams::default().limit(1000)).await.ok()?.items.into_iter().map(|event| {
            let time =
                event.event_time.map(|time| time.0).or(event.last_timestamp.map(|time| time.0));
            let at = context.timeline.at(time.map_or_else(SystemTime::now, SystemTime::from));
            let parts = [
                event.involved_object.kind,
                event.involved_object.name,
                event.reason,
                event.message,
            ];
            let [kind, name, reason, message] = parts.map(Option::unwrap_or_default);
            let marked = event.type_.as_deref() == Some("Warning");
            Moment {
                marked,
                ..Moment::new(
                    Lane::Event,
                    format_args!("{kind} {name}"),
                    at,
                    format_args!("{reason}: {message}"),
                )
            }
        });
    let mut events: Vec<Moment> = events.collect();
    events.sort_by(|a, b| a.at.total_cmp(&b.at));
    Some(events)
}

async fn log(context: &Context) -> Option<Vec<LogLine>> {
    Some(context.environment.system.as_ref()?.log(context.log_start, false).await.ok()?.0)
}

/// A case that ran alone owns the whole log. Beside others, its lines are those that name its
/// namespace, and the errors that name no case's, such as a list that the system may not make.
fn concerns(context: &Context, line: &LogLine) -> bool {
    context.row.settings.alone
        || line.text.contains(&context.namespace)
        || !line.text.contains(NAMESPACE_PREFIX) && LoggedError::of(&line.text).is_some()
}
