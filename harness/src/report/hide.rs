//! Hides the values of Secrets in those fields of a report that hold text from the cluster or the
//! system.
//!
//! Ids, paths, namespaces and the commands that rerun a row come from files and arguments. They
//! stay whole, since a reader needs them and a Secret may well hold a word such as `postgres`.

use super::{CaseReport, Finding, Lane, Moment, Report};
use crate::support::secrets::scrub;

const LONGEST_LINE: usize = 400;
const LONGEST_MESSAGE: usize = 4000;

fn hide<'a>(texts: impl IntoIterator<Item = &'a mut String>) {
    texts.into_iter().for_each(|text| *text = scrub(text));
}

/// Hides secrets before it shortens a text, because half of a value would not be recognised.
fn hide_and_shorten<'a>(texts: impl IntoIterator<Item = &'a mut String>, longest: usize) {
    for text in texts {
        *text = scrub(text);
        if text.len() > longest {
            text.truncate(text.floor_char_boundary(longest));
            text.push_str("...");
        }
    }
}

impl Finding {
    /// Hides Secrets' values, and only then shortens what is long.
    pub(crate) fn scrubbed(mut self) -> Self {
        hide_and_shorten(self.lines(), LONGEST_LINE);
        hide_and_shorten([&mut self.message], LONGEST_MESSAGE);
        self
    }

    fn lines(&mut self) -> impl Iterator<Item = &mut String> {
        let Self { differences, refused, errors, events, logs, requests, .. } = self;
        let differences = (differences.iter_mut())
            .flat_map(|it| [&mut it.object, &mut it.path, &mut it.expected, &mut it.actual]);
        differences.chain([refused, errors, events, logs, requests].into_iter().flatten())
    }
}

impl Moment {
    pub fn scrubbed(mut self) -> Self {
        // A structured log has its fields in one line, and the error among the last.
        let longest = if self.lane == Lane::Log { LONGEST_MESSAGE } else { LONGEST_LINE };
        hide_and_shorten(self.texts(), longest);
        self
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let changes = (self.changes.iter_mut())
            .flat_map(|it| [Some(&mut it.path), it.before.as_mut(), it.after.as_mut()]);
        changes.flatten().chain([&mut self.subject, &mut self.text])
    }
}

impl CaseReport {
    pub(crate) fn hide_secrets(&mut self) {
        hide(self.remarks.iter_mut().chain(&mut self.reason).chain([&mut self.description]));
        hide(self.timeline.iter_mut().flat_map(Moment::texts));
        if let Some(finding) = &mut self.finding {
            hide(finding.lines());
            hide([&mut finding.check, &mut finding.message]);
        }
    }
}

impl Report {
    /// Hides secrets in the whole report. It is called at the end of a run, when more values may be
    /// known than at the time of each verdict.
    pub(crate) fn hide_secrets(&mut self) {
        self.cases.iter_mut().for_each(CaseReport::hide_secrets);
        hide(self.problems.iter_mut().map(|problem| &mut problem.message));
        hide(self.certificate.iter_mut().flat_map(|certificate| &mut certificate.limits));
        if let Some(exploration) = &mut self.exploration {
            hide(exploration.findings.iter_mut().flat_map(|finding| &mut finding.plans));
            hide(&mut exploration.unconfirmed);
            for plan in &mut exploration.plans {
                hide(plan.reason.iter_mut().chain([&mut plan.plan]));
            }
        }
    }
}
