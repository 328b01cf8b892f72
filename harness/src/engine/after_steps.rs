//! Winds a row up after its steps: it runs `onFailure` and `finally`, and keeps what they print.

use std::sync::Arc;

use super::context::{Context, Frame};
use super::fault::{Blame, Fault};
use super::steps::foreign::Cleanups;
use super::transcript::Transcript;
use super::{death, steps};
use crate::support::secrets;
use crate::yaml::Node;

/// What has happened after a row's steps.
#[derive(Default)]
pub(super) struct WoundUp {
    /// Each would spoil a pass.
    pub faults: Vec<Fault>,
    pub remarks: Vec<String>,
    /// The name and the content of each file.
    pub evidence: Vec<(&'static str, String)>,
}

/// Runs `onFailure` if the row `has_failed`, puts the system back into service, runs the cleanup of
/// a foreign test, and runs `finally`. If the row `is_stopped`, the system is dead or the run is
/// over, so nothing waits for the system.
pub(super) async fn wind_up(
    context: &Arc<Context>,
    frame: &Frame,
    has_failed: bool,
    is_stopped: bool,
) -> WoundUp {
    let (row, mut wound_up) = (&context.row, WoundUp::default());
    let [on_failure, finally] = [row.on_failure(), row.finally()].map(Result::unwrap_or_default);
    context.ending.cancel();
    if has_failed {
        let faults = wound_up.run(context, on_failure, "onFailure.txt", frame).await;
        wound_up.remarks.extend(faults.iter().map(|fault| remark("in `onFailure`", fault)));
    }
    let recover = async || match is_stopped {
        true => context.disruptions.abandon().await,
        false => steps::recover(context).await,
    };
    if let Some(traffic) = context.traffic.get()
        && (!finally.is_empty() || context.disruptions.is_any() || context.cleanups.is_any())
    {
        wound_up.faults.extend(traffic.lift_all().await.err());
    }
    wound_up.faults.extend(recover().await.err());
    if !(has_failed && context.environment.options.cluster.keep) {
        wound_up.faults.extend(Cleanups::run(context, is_stopped).await);
    }
    let output = context.cleanups.transcript.take();
    wound_up.evidence.extend((!output.is_empty()).then_some(("catch.txt", output)));
    if !finally.is_empty() {
        let faults = wound_up.run(context, finally, "finally.txt", frame).await;
        wound_up.faults.extend(faults.into_iter().chain(recover().await.err()));
        if !has_failed && !is_stopped {
            wound_up.faults.extend(death::system_lives(&context.environment).await.err());
        }
    }
    wound_up
}

impl WoundUp {
    /// Runs each of `steps`, whether or not the one before has passed, and keeps their output in
    /// `file`. They see the names of `frame`. Returns their faults.
    async fn run(
        &mut self,
        context: &Arc<Context>,
        steps: &[Node],
        file: &'static str,
        frame: &Frame,
    ) -> Vec<Fault> {
        let (transcript, mut faults) = (Transcript::default(), Vec::new());
        let mut frame =
            Frame { floor: None, transcript: Some(transcript.clone()), ..frame.clone() };
        for step in steps.iter().map(std::slice::from_ref) {
            faults.extend(steps::run_all(context, step, &mut frame).await.err());
        }
        let output = transcript.take();
        self.evidence.extend((!output.is_empty()).then_some((file, output)));
        faults
    }
}

/// Words a fault that does not decide the verdict.
pub(super) fn remark(when: &str, fault: &Fault) -> String {
    let place = fault.origin.iter().filter(|_| fault.blame != Blame::Case);
    let place: String = place.map(|origin| format!("{}: ", origin.at)).collect();
    let line = fault.message.lines().next().unwrap_or_default();
    secrets::scrub(&format!("{when}: {place}{line}"))
}
