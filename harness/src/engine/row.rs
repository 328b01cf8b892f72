//! One row from its namespace to its verdict.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::cleanup::CreatedObjects;
use super::context::{Context, Frame, Vigil};
use super::diagnostics::failure;
use super::environment::Environment;
use super::fault::{Blame, Fault, Origin};
use super::steps::{Counters, Traffic};
use super::{death, diagnostics, leftovers, monitor, namespace, remarks, script, steps};
use crate::cluster::Capability;
use crate::format::foreign::ForeignTest;
use crate::format::row::{Body, Row};
use crate::format::system::KnownFailure;
use crate::report::{CaseReport, Finding, Verdict};

/// A verdict, and the fault in the case's own files if that is why there is none.
pub(super) struct Outcome {
    pub report: CaseReport,
    pub bad_input: Option<String>,
    /// While it lasts, so do the case's rules in the proxy.
    pub context: Option<Arc<Context>>,
}

impl CaseReport {
    /// The report of a row that has not run.
    pub(super) fn unrun(
        case: &Row,
        repetition: usize,
        verdict: Verdict,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            id: case.id.clone(),
            verdict,
            seconds: 0.0,
            repetition,
            description: case.settings.description.clone(),
            system: case.suite.system.as_ref().map(|system| system.name.clone()),
            namespace: None,
            reason: Some(reason.into()).filter(|reason| !reason.is_empty()),
            remarks: case.remarks(),
            unexpected_pass: false,
            flaky: false,
            retries: 0,
            finding: None,
            timeline: Vec::new(),
            moments_left_out: None,
            evidence: Vec::new(),
        }
    }
}

/// Runs a row. `stop` ends it early, with the fault that it gives. Cleanup is the caller's.
pub(super) async fn run(
    environment: &Arc<Environment>,
    case: &Arc<Row>,
    created_objects: &Arc<CreatedObjects>,
    stop: impl Future<Output = Fault>,
) -> Outcome {
    Outcome { context: None, ..observe(environment, case, created_objects, stop).await }
}

/// Like [`run`], and the outcome keeps the context.
pub(super) async fn observe(
    environment: &Arc<Environment>,
    case: &Arc<Row>,
    created_objects: &Arc<CreatedObjects>,
    stop: impl Future<Output = Fault>,
) -> Outcome {
    let proxied = environment.system.as_ref().is_some_and(|system| system.proxy().is_some());
    if case.settings.capabilities.contains(&Capability::Proxy)
        && !proxied
        && !environment.options.without_system
    {
        let reason = "needs proxy, and the system has no host process that passes through it";
        let report = CaseReport::unrun(case, 1, Verdict::Skipped, reason);
        return Outcome { report, bad_input: None, context: None };
    }
    let started = Instant::now();
    let mut attempt = Attempt { known: case.known_failures(), faults: Vec::new(), context: None };
    let ended = tokio::select! {
        biased;
        fault = stop => Err(fault),
        ended = AssertUnwindSafe(attempt.run(environment, case, created_objects)).catch_unwind() => {
            ended.unwrap_or_else(|_| Err(Fault::inconclusive("the harness panicked; its message is on standard error")))
        }
    };
    attempt.faults.extend(ended.err());
    let mut report = CaseReport {
        seconds: started.elapsed().as_secs_f64(),
        namespace: Some(created_objects.namespace.clone()),
        ..CaseReport::unrun(case, 1, Verdict::Passed, "")
    };
    if let Some(context) = &attempt.context {
        report.remarks.extend(context.remarks.lines());
    }
    let rank = |fault: &Fault| match fault.blame {
        Blame::System if attempt.excuse(fault).is_none() => (0, Verdict::Failed),
        Blame::Case => (1, Verdict::Inconclusive),
        Blame::Nobody => (2, Verdict::Inconclusive),
        Blame::System => (3, Verdict::KnownFailure),
    };
    let Some(fault) = attempt.faults.iter().min_by_key(|fault| rank(fault).0) else {
        report.unexpected_pass = !attempt.known.is_empty();
        report.reason = case.settings.pass_note.clone();
        if let Some(context) = attempt.context.as_ref().filter(|_| environment.options.timelines) {
            diagnostics::give(context, &mut report).await;
        }
        return Outcome { report, bad_input: None, context: attempt.context.take() };
    };
    report.verdict = rank(fault).1;
    report.reason = attempt.excuse(fault).map(|known| known.reason.clone());
    let at = fault.origin.as_ref().map_or(&case.at, |origin| &origin.at);
    let here = std::env::current_dir().unwrap_or_default();
    let mut finding = Finding {
        check: fault.origin.as_ref().map_or("the case".to_owned(), |origin| {
            match origin.names.as_slice() {
                [] => origin.verb.to_owned(),
                names => format!("{} ({})", names.join(" > "), origin.verb),
            }
        }),
        file: at.file.strip_prefix(here).unwrap_or(&at.file).to_owned(),
        line: at.line,
        message: fault.message.clone(),
        differences: fault.differences.clone(),
        ..Finding::default()
    };
    if let Some(context) = &attempt.context {
        failure::gather(context, &mut finding).await;
    }
    // The pods of a workload are refused out of the case's sight.
    if let Some(write_guard) =
        environment.write_guard.as_ref().filter(|_| report.verdict == Verdict::Failed)
        && let Some(context) = &attempt.context
        && let Ok(Some(rule)) = timeout(failure::QUICKLY, write_guard.hidden_refusal(context)).await
    {
        report.verdict = Verdict::Inconclusive;
        report.reason = Some(format!("{rule} refused a write meanwhile"));
    }
    report.finding = Some(Box::new(finding.scrubbed()));
    if let Some(context) = &attempt.context {
        diagnostics::give(context, &mut report).await;
    }
    let bad_input = (fault.blame == Blame::Case).then(|| fault.message.clone());
    Outcome { report, bad_input, context: attempt.context }
}

struct Attempt {
    known: Vec<KnownFailure>,
    /// Those that did not end the case.
    faults: Vec<Fault>,
    context: Option<Arc<Context>>,
}

impl Attempt {
    fn excuse(&self, fault: &Fault) -> Option<&KnownFailure> {
        fault.excuse(&self.known)
    }

    /// Ends the case on a fault that nothing else could outweigh. After any other, a failure may still show.
    fn weigh(&mut self, result: Result<(), Fault>) -> Result<(), Fault> {
        match result {
            Err(fault) if fault.blame == Blame::Nobody || self.excuse(&fault).is_some() => {
                self.faults.push(fault)
            }
            result => result?,
        }
        Ok(())
    }

    async fn run(
        &mut self,
        environment: &Arc<Environment>,
        case: &Arc<Row>,
        created_objects: &Arc<CreatedObjects>,
    ) -> Result<(), Fault> {
        let scope = case.scope(&created_objects.namespace)?;
        let survey = crate::format::requirements::Requirements::of(case, &scope)?;
        let log_start = match &environment.system {
            Some(system) => system.log_end().await?,
            None => Default::default(),
        };
        let (sender, mut added) = mpsc::unbounded_channel();
        let leftovers = leftovers::find(environment, case, &created_objects.namespace).await?;
        let context = Arc::new(Context::new(
            environment,
            case,
            created_objects,
            &survey,
            log_start,
            leftovers,
            sender,
        ));
        self.context = Some(context.clone());
        if survey.reads_counters {
            Counters::start(&context).await?;
        }
        Traffic::start(&context, &survey).await?;
        failure::watch_secrets(&context).await;
        context.open_records(true).await?;
        namespace::prepare(environment, case, created_objects).await?;

        let mut vigils: FuturesUnordered<Vigil> = FuturesUnordered::new();
        for invariant in survey.invariants {
            let origin = Origin {
                at: invariant.at.clone(),
                verb: invariant.verb,
                names: invariant.name.into_iter().collect(),
            };
            vigils.push(
                monitor::keep(context.clone(), invariant.rule, invariant.at)
                    .map(move |kept| kept.map_err(|fault| fault.at_origin(&origin)))
                    .boxed(),
            );
            context.checked.store(true, Ordering::Relaxed);
        }
        let mut frame =
            Frame { scope, floor: None, names: Vec::new(), timeout: case.settings.timeout };
        let mut steps = run_body(&context, &mut frame).boxed();
        let stepped = loop {
            tokio::select! {
                Some(vigil) = added.recv() => vigils.push(vigil),
                Some(kept) = vigils.next() => self.weigh(kept)?,
                stepped = &mut steps => break stepped,
            }
        };
        let finished = stepped.is_ok();
        self.weigh(stepped)?;
        context.ending.cancel();
        vigils.extend(std::iter::from_fn(|| added.try_recv().ok()));
        while let Some(kept) = vigils.next().await {
            match kept {
                // The steps that would have given it something to judge never ran.
                Err(fault) if !finished && fault.needs_all_steps => {}
                kept => self.weigh(kept)?,
            }
        }
        death::system_lives(environment).await?;
        if finished && self.faults.is_empty() {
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

async fn run_body(context: &Arc<Context>, frame: &mut Frame) -> Result<(), Fault> {
    match &context.case.body {
        Body::Steps => {
            for step in context.case.list("steps")? {
                context.reached.fetch_add(1, Ordering::Relaxed);
                steps::run_all(context, std::slice::from_ref(step), frame).await?;
            }
            Ok(())
        }
        Body::Rust(test) => script::run(context, test, frame).await,
        Body::Foreign { test: ForeignTest::Kuttl(test), .. } => {
            steps::kuttl::run(context, test, frame).await
        }
    }
}
