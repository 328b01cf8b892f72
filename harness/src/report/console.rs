//! Reports as text for a terminal or a CI log.

use std::fmt::{self, Display, Write};

use super::{CaseReport, Finding, ProblemKind, Report, Verdict};
use crate::support::error::Exit;
use crate::support::text::printable;

/// How many entries of a list the closing lines show.
const NAMED: usize = 20;

/// Joins the first few names, and says how many more there are.
pub(crate) fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(NAMED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Keeps the first few lines, and adds one that says where to find the rest.
pub(super) fn first_lines(mut lines: Vec<String>, what: &str) -> Vec<String> {
    let more = lines.len().saturating_sub(NAMED);
    lines.truncate(NAMED);
    lines.extend((more > 0).then(|| format!("{more} more {what}; the JSON report has all")));
    lines
}

impl Verdict {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Inconclusive => "inconclusive",
            Self::KnownFailure => "known-failure",
        }
    }
}

impl CaseReport {
    pub(super) fn title(&self) -> String {
        match self.repetition {
            1 => self.id.clone(),
            repetition => format!("{} #{repetition}", self.id),
        }
    }
}

/// Shows the verdict on one line, followed by the details of the failure if there is one.
impl Display for CaseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.verdict {
            Verdict::Failed if self.finding.is_some() => "FAILED",
            _ if self.flaky => "FLAKY",
            verdict => verdict.word(),
        };
        let mut text = format!("{word:<13} {}", self.title());
        if self.namespace.is_some() {
            write!(text, " ({:.2}s)", self.seconds)?;
        }
        if self.unexpected_pass {
            text.push_str(": listed in knownFailures, but it passes; remove that entry");
        } else if let Some(reason) = &self.reason {
            write!(text, ": {reason}")?;
        } else if self.flaky {
            write!(text, ": passed on retry {}; its first failure:", self.retries)?;
        } else if self.retries > 0 {
            write!(text, ": did not pass on {} retry(s) either; its first failure:", self.retries)?;
        }
        for remark in &self.remarks {
            write!(text, "\n  remark: {remark}")?;
        }
        if let Some(finding) =
            self.finding.as_ref().filter(|_| self.verdict != Verdict::KnownFailure)
        {
            write!(text, "\n{}\n", indent(&finding.screen(self.namespace.as_deref())))?;
        }
        f.write_str(&printable(&text))
    }
}

impl Finding {
    pub(super) fn place(&self) -> String {
        format!("{}:{}: {}", self.file.display(), self.line, self.check)
    }

    pub(crate) fn screen(&self, namespace: Option<&str>) -> String {
        let mut lines = vec![self.place(), self.message.clone()];
        let mut object = "";
        for mismatch in &self.differences {
            if mismatch.object != object {
                object = &mismatch.object;
                lines.push(format!("{object}:"));
            }
            lines.push(format!(
                "  {}\n    expected:  {}\n    last seen: {}",
                mismatch.path, mismatch.expected, mismatch.actual
            ));
        }
        for (title, entries) in [
            ("refused requests:", &self.refused),
            ("warning events:", &self.events),
            ("errors in the log:", &self.errors),
            ("last writes:", &self.requests),
            ("log:", &self.logs),
        ] {
            if !entries.is_empty() {
                lines.extend([title.to_owned(), indent(&entries.join("\n"))]);
            }
        }
        lines.extend(namespace.map(|namespace| format!("namespace: {namespace}")));
        lines.push(format!("rerun: {}", self.rerun));
        lines.join("\n")
    }
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

impl Report {
    /// What went wrong outside the cases, for standard error.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.problems.iter().map(|problem| match problem.kind {
            ProblemKind::Cleanup => {
                printable(&format!("error: cleanup was blocked: {}", problem.message))
            }
            _ => printable(&format!("error: {}", problem.message)),
        })
    }

    /// The closing lines of a run. Under GitHub Actions, they also annotate each failure's line.
    pub fn summary(&self) -> String {
        // Every other row has had its line when it got its verdict.
        let unrun = self.cases.iter().filter(|case| case.never_started());
        let mut lines = first_lines(unrun.map(ToString::to_string).collect(), "did not run");
        let on_github = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        if let Some(workspace) = std::env::var_os("GITHUB_WORKSPACE").filter(|_| on_github) {
            lines.extend(self.annotations(workspace.as_ref()));
        }
        if let Some(kept) = self.cluster.as_ref().and_then(|cluster| cluster.kept.as_ref()) {
            let kubeconfig = crate::support::exec::shell_line([&kept.kubeconfig]);
            lines.push(format!(
                "kept: export KUBECONFIG={kubeconfig}\n      seaworthy down --name {}",
                kept.name
            ));
        }
        lines.extend(self.evidence.as_ref().map(|dir| format!("evidence: {}", dir.display())));
        lines.extend(self.conclusions());
        lines.push(self.headline());
        printable(&lines.join("\n"))
    }

    /// Returns the lines about the whole run: its certificate, what was only simulated, its
    /// exploration, the passes of a control run, and its notes.
    pub(super) fn conclusions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(certificate) = &self.certificate {
            lines.extend([certificate.lines(&self.cases), self.remark_lines()].concat());
        }
        // A certificate has them among its limits.
        lines.extend(self.simulated_lines().filter(|_| self.certificate.is_none()));
        lines.extend(self.exploration.iter().flat_map(|exploration| exploration.lines()));
        lines.extend(self.without_system.then(|| self.control_lines()).into_iter().flatten());
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines
    }

    /// Returns the remarks on the cases that passed, which a certificate shows beside its result.
    pub(crate) fn remark_lines(&self) -> Vec<String> {
        let lines = self.remarked_passes().flat_map(|case| {
            case.remarks.iter().map(|remark| format!("remark on {}: {remark}", case.id))
        });
        let lines: indexmap::IndexSet<_> = lines.collect();
        first_lines(Vec::from_iter(lines), "remark(s)")
    }

    /// Returns the outcome and the counts of verdicts. It holds no text from users or the cluster,
    /// so it needs no escaping.
    pub(super) fn headline(&self) -> String {
        let rare = [Verdict::Skipped, Verdict::Inconclusive, Verdict::KnownFailure]
            .into_iter()
            .filter(|verdict| self.count(*verdict) > 0);
        let doubts =
            [(self.flaky().count(), "flaky"), (self.remarked_passes().count(), "with remarks")];
        let doubts = doubts.into_iter().filter(|(count, _)| *count > 0);
        let doubts: Vec<_> = doubts.map(|(count, what)| format!("{count} {what}")).collect();
        let counts: Vec<String> = [Verdict::Passed, Verdict::Failed]
            .into_iter()
            .chain(rare)
            .map(|it| match it {
                Verdict::Passed if !doubts.is_empty() => {
                    format!("{} passed ({})", self.count(it), doubts.join(", "))
                }
                _ => format!("{} {}", self.count(it), it.word()),
            })
            .collect();
        let fraction = self.exploration.as_ref().and_then(|exploration| exploration.fraction());
        let ok = fraction.map_or_else(|| "ok".to_owned(), |fraction| format!("ok for {fraction}"));
        let outcome = match self.exit() {
            _ if self.without_system => self.control_outcome(),
            Exit::Passed => &ok,
            Exit::Failed => "FAILED",
            Exit::BadInput => "BAD INPUT",
            Exit::NoJudgement if self.has(ProblemKind::Cleanup) => "NOT CLEAN",
            Exit::NoJudgement if self.problems.is_empty() && self.has_tried_no_plan() => {
                "NO JUDGEMENT, since no plan was tried"
            }
            Exit::NoJudgement
                if self.problems.is_empty() && self.count(Verdict::Inconclusive) == 0 =>
            {
                "NO JUDGEMENT, since no case passed"
            }
            Exit::NoJudgement => "NO JUDGEMENT",
        };
        let result = self.certificate.as_ref().map(|certificate| certificate.result.to_string());
        let outcome = result.as_deref().unwrap_or(outcome);
        format!("{outcome}: {} in {:.1}s", counts.join(", "), self.seconds)
    }
}
