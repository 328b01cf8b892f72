//! Runs one row, from making its namespace to its verdict.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::after_steps::{WoundUp, remark, wind_up};
use super::cleanup::CreatedObjects;
use super::context::{Context, Frame, RunningMonitor};
use super::diagnostics::{failure, simulation};
use super::environment::Environment;
use super::fault::{Blame, Fault, Origin};
use super::steps::{Counters, Traffic};
use super::verdict::Faults;
use super::{death, diagnostics, health, leftovers, monitor, namespace, remarks, rust_test, steps};
use crate::cluster::Capability;
use crate::cluster::binaries::launcher;
use crate::format::invariant::Invariant;
use crate::format::requirements::Requirements;
use crate::format::row::{Body, Row};
use crate::report::{CaseReport, Verdict};
use crate::support::error::{InputError, suggest};
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// How a row has ended.
pub(crate) struct Outcome {
    pub report: CaseReport,
    /// The fault that decided the verdict, unless the row passed or was skipped.
    pub fault: Option<Fault>,
    /// The row's rules stay in the proxy for as long as this is kept.
    pub context: Option<Arc<Context>>,
}

impl Outcome {
    /// The fault in the case's own files, if that is why there is no verdict.
    pub fn bad_input(&self) -> Option<&str> {
        self.fault.as_ref().filter(|it| it.blame == Blame::Case).map(|it| &*it.message)
    }
}

/// Runs a row. `stop` ends it early, with the fault that it gives. If its steps pass, `on_pass` sees
/// the cluster before anything is undone. The caller cleans up.
pub(super) async fn run(
    environment: &Arc<Environment>,
    case: &Arc<Row>,
    created_objects: &Arc<CreatedObjects>,
    stop: impl Future<Output = Fault>,
    on_pass: impl Future<Output = ()>,
) -> Outcome {
    let proxied = environment.system.as_ref().is_some_and(|system| system.proxy().is_some());
    if case.settings.capabilities.contains(&Capability::Proxy)
        && !proxied
        && !environment.options.without_system
    {
        let reason = "needs proxy, and nothing of the system passes through it here";
        let report = CaseReport::unrun(case, 1, Verdict::Skipped, reason);
        return Outcome { report, fault: None, context: None };
    }
    let started = Instant::now();
    let faults = Faults::new(case.known_failures());
    let mut attempt = Attempt { faults, context: None, frame: None };
    let running = AssertUnwindSafe(attempt.run(environment, case, created_objects)).catch_unwind();
    let panicked =
        |_| Fault::inconclusive("the harness panicked; its message is on standard error");
    let (ended, is_stopped) = tokio::select! {
        biased;
        fault = stop => (Err(fault), true),
        ended = running => (ended.map_err(panicked).flatten(), false),
    };
    let Attempt { mut faults, context, frame } = attempt;
    let last = ended.err();
    let is_interrupted = is_stopped && last.as_ref().is_some_and(|it| it.blame == Blame::Nobody);
    let mut outcome = conclude(case, context.as_ref(), faults.clone(), last, started).await;
    if outcome.report.verdict == Verdict::Passed {
        on_pass.await;
    }
    if let Some((context, frame)) = context.as_ref().zip(frame) {
        let has_failed = matches!(outcome.report.verdict, Verdict::Failed | Verdict::Inconclusive);
        let wound_up = wind_up(context, &frame, has_failed && !is_interrupted, is_stopped);
        let WoundUp { faults: later, remarks, evidence } = wound_up.boxed().await;
        let mut later = later.into_iter();
        if !has_failed && let Some(first) = later.next() {
            let last = faults.weigh(Err(first)).err();
            outcome = conclude(case, Some(context), faults, last, started).await;
        }
        let report = &mut outcome.report;
        report.remarks.extend(remarks.into_iter().chain(later.map(|it| remark("afterwards", &it))));
        report.evidence.extend(evidence.into_iter().filter(|_| report.finding.is_some()));
    }
    outcome.report.namespace = Some(created_objects.namespace.clone());
    Outcome { context, ..outcome }
}

/// Decides the verdict, and gathers what explains it while the cluster is as the steps have left it.
async fn conclude(
    case: &Row,
    context: Option<&Arc<Context>>,
    faults: Faults,
    last: Option<Fault>,
    started: Instant,
) -> Outcome {
    let (mut report, mut fault) = match context.and_then(|it| launcher::failure(&it.launcher_notes))
    {
        // Whatever a script did without its tool says nothing about the system.
        Some(reason) => Faults::new(Vec::new()).conclude(case, Some(Fault::inconclusive(reason))),
        None => faults.conclude(case, last),
    };
    report.seconds = started.elapsed().as_secs_f64();
    if let (Some(context), Verdict::Failed) = (context, report.verdict)
        && let Some(sickness) = health::sickness(&context.environment, started.elapsed()).await
    {
        report.verdict = Verdict::Inconclusive;
        fault.iter_mut().for_each(|fault| fault.blame = Blame::Nobody);
        report.finding.iter_mut().for_each(|it| {
            it.message = format!("the control plane was sick: {sickness}\n{}", it.message);
        });
    }
    if let Some(context) = context {
        explain(context, fault.as_ref(), &mut report).await;
    }
    report.finding = report.finding.map(|finding| Box::new(finding.scrubbed()));
    if let (Some(context), Some(fault), Some(finding)) = (context, &fault, &mut report.finding)
        && let Ok(Some(line)) =
            timeout(scaled(failure::QUICKLY), simulation::blame(context, fault, finding)).await
    {
        finding.message = format!("{}\n{line}", finding.message.trim_end());
    }
    if let Some(context) = context
        && (fault.is_some() || context.environment.options.timelines)
    {
        diagnostics::give(context, &mut report).await;
    }
    Outcome { report, fault, context: None }
}

/// Adds the row's remarks to its report, and to a failure what the cluster and the system said.
async fn explain(context: &Arc<Context>, fault: Option<&Fault>, report: &mut CaseReport) {
    report.remarks.extend(context.remarks.lines());
    if let Some(finding) = &mut report.finding {
        failure::gather(context, fault, finding).await;
    }
    // The host's rules may have refused a workload's pods, which no step of the case gets to see.
    if report.verdict == Verdict::Failed
        && let Some(write_guard) = &context.environment.write_guard
        && let Ok(Some(rule)) =
            timeout(scaled(failure::QUICKLY), write_guard.hidden_refusal(context)).await
    {
        report.verdict = Verdict::Inconclusive;
        report.reason = Some(format!("{rule} refused a write meanwhile"));
    }
}

/// What a running row leaves for its report, even if it is stopped halfway.
struct Attempt {
    faults: Faults,
    context: Option<Arc<Context>>,
    /// Set once the steps begin. It has the results that they have kept so far.
    frame: Option<Frame>,
}

impl Attempt {
    /// Starts all that must watch from the beginning, makes the namespace, and runs the row.
    async fn run(
        &mut self,
        environment: &Arc<Environment>,
        case: &Arc<Row>,
        created_objects: &Arc<CreatedObjects>,
    ) -> Result<(), Fault> {
        let scope = case.scope(&created_objects.namespace)?;
        let requirements = Requirements::of(case, &scope)?;
        if requirements.upgrades.is_some() {
            // Its watches must start here, so that few revisions lie between them and a new schema.
            environment.history.forget().await;
        }
        let log_start = match &environment.system {
            Some(system) => system.log_end().await?,
            None => Default::default(),
        };
        let (sender, added) = mpsc::unbounded_channel();
        let leftovers = leftovers::find(environment, case, &created_objects.namespace).await?;
        let context = Arc::new(Context::new(
            environment,
            case,
            created_objects,
            &requirements,
            log_start,
            leftovers,
            sender,
        ));
        self.context = Some(context.clone());
        if requirements.reads_counters {
            Counters::start(&context).await?;
        }
        Traffic::start(&context, &requirements).await?;
        failure::watch_secrets(&context).await;
        context.open_records(true).await?;
        namespace::prepare(environment, case, created_objects).await?;

        let monitors = requirements.invariants.into_iter().map(|it| keep(&context, it)).collect();
        let (names, timeout) = (Vec::new(), scaled(case.settings.timeout));
        let frame = Frame { scope, floor: None, names, timeout, transcript: None };
        let may_exit =
            case.settings.may_exit.iter().filter(|_| !environment.options.without_system);
        let mut permits = Vec::new();
        for process in may_exit {
            permits.push((process, context.system()?.permit_exits(process, None).await?));
        }
        let frame = self.frame.insert(frame);
        let finished = run_beside(&context, frame, &mut self.faults, monitors, added).await;
        // The next case needs the system whole, however this one has ended.
        let recovering = permits.into_iter().map(async |(process, permit)| {
            context.system()?.recover(process, timeout).await?;
            Ok::<_, Fault>(permit.end().await?)
        });
        let recovered = try_join_all(recovering.collect::<Vec<_>>()).await;
        let finished = finished?;
        recovered?;
        death::system_lives(environment).await?;
        if finished && self.faults.is_empty() {
            check_processes(&context)?;
            remarks::review(&context).await;
        }
        match finished && !case.is_setup && !context.checked.load(Ordering::Relaxed) {
            true => Err(Fault::inconclusive(
                "every check was left out by its `if` or `each`, so the case checked nothing",
            )),
            false => Ok(()),
        }
    }
}

/// Runs the row's body beside its monitors and those that its steps add, and then lets each
/// monitor come to its verdict. Tells whether the body ran to its end.
async fn run_beside(
    context: &Arc<Context>,
    frame: &mut Frame,
    faults: &mut Faults,
    mut monitors: FuturesUnordered<RunningMonitor>,
    mut added: mpsc::UnboundedReceiver<RunningMonitor>,
) -> Result<bool, Fault> {
    let mut steps = run_body(context, frame).boxed();
    let stepped = loop {
        tokio::select! {
            Some(monitor) = added.recv() => monitors.push(monitor),
            Some(kept) = monitors.next() => faults.weigh(kept)?,
            stepped = &mut steps => break stepped,
        }
    };
    let finished = stepped.is_ok();
    faults.weigh(stepped)?;
    context.ending.cancel();
    monitors.extend(std::iter::from_fn(|| added.try_recv().ok()));
    while let Some(kept) = monitors.next().await {
        match kept {
            // The steps that would have given it something to judge never ran.
            Err(fault) if !finished && fault.needs_all_steps => {}
            kept => faults.weigh(kept)?,
        }
    }
    Ok(finished)
}

/// Refuses the name of a process that no system of a row with an `upgrade` has had. It would have
/// logged nothing, and so have satisfied `never`.
fn check_processes(context: &Context) -> Result<(), InputError> {
    let known = locked(&context.processes);
    let uses =
        context.row.settings.system_uses.iter().filter(|_| context.row.settings.upgrades.is_some());
    for (at, name) in uses.filter_map(|(at, name)| Some((at, name.as_ref()?))) {
        if !known.contains(name) {
            let hint = suggest(name, known.iter().map(String::as_str));
            return Err(
                at.error(format_args!("no system of this case has a process `{name}`{hint}"))
            );
        }
    }
    Ok(())
}

/// Starts the monitor of an invariant.
fn keep(context: &Arc<Context>, invariant: Invariant) -> RunningMonitor {
    context.checked.store(true, Ordering::Relaxed);
    let Invariant { at, verb, name, rule, .. } = invariant;
    let origin = Origin { at: at.clone(), verb, names: name.into_iter().collect() };
    monitor::keep(context.clone(), rule, at)
        .map(move |kept| kept.map_err(|fault| fault.at_origin(&origin)))
        .boxed()
}

async fn run_body(context: &Arc<Context>, frame: &mut Frame) -> Result<(), Fault> {
    match &context.row.body {
        Body::Steps => {
            for step in context.row.list("steps")? {
                context.reached.fetch_add(1, Ordering::Relaxed);
                steps::run_all(context, std::slice::from_ref(step), frame).await?;
            }
            Ok(())
        }
        Body::Rust(test) => rust_test::run(context, test, frame).await,
        Body::Foreign { test, .. } => {
            let (before, after) = context.row.steps_around()?;
            steps::run_all(context, before, frame).await?;
            steps::foreign::run(context, test, frame).await?;
            frame.floor = None;
            steps::run_all(context, after, frame).await
        }
    }
}
