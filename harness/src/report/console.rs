//! Reports as text for a terminal or a CI log.

use std::fmt::{self, Display, Write};

use super::{CaseReport, Finding, ProblemKind, Report, Verdict};
use crate::Exit;

/// `text` with Secrets' values hidden, and with nothing in it that a terminal would act on.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for char in crate::secrets::scrub(text).chars() {
        match char {
            '\n' | '\t' => plain.push(char),
            _ if char.is_control() => plain.extend(char.escape_default()),
            _ => plain.push(char),
        }
    }
    plain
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

/// One line, followed by the failure screen where there is one.
impl Display for CaseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.verdict {
            Verdict::Failed => "FAILED",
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
        f.write_str(&plain(&text))
    }
}

impl Finding {
    pub(crate) fn screen(&self, namespace: Option<&str>) -> String {
        let file = self.file.display();
        let mut lines = vec![format!("{file}:{}: {}", self.line, self.check), self.message.clone()];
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
            ("warning events:", &self.events),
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
                plain(&format!("error: cleanup was blocked: {}", problem.message))
            }
            _ => plain(&format!("error: {}", problem.message)),
        })
    }

    /// The closing lines of a run.
    pub fn summary(&self) -> String {
        let mut lines = Vec::new();
        if let Some(kept) = self.cluster.as_ref().and_then(|cluster| cluster.kept.as_ref()) {
            let kubeconfig = crate::exec::shell_line([&kept.kubeconfig]);
            lines.push(format!(
                "kept: export KUBECONFIG={kubeconfig}\n      seaworthy down --name {}",
                kept.name
            ));
        }
        lines.extend(self.evidence.as_ref().map(|dir| format!("evidence: {}", dir.display())));
        lines.extend(self.conclusions());
        lines.push(self.headline());
        plain(&lines.join("\n"))
    }

    /// What `certify` or `explore` has to say beside the verdicts.
    pub(super) fn conclusions(&self) -> Vec<String> {
        let certified = self.certificate.iter().flat_map(|it| it.lines(&self.cases));
        certified.chain(self.exploration.iter().flat_map(|it| it.lines())).collect()
    }

    /// The outcome and the counts. It holds no text from outside.
    pub(super) fn headline(&self) -> String {
        let rare = [Verdict::Skipped, Verdict::Inconclusive, Verdict::KnownFailure]
            .into_iter()
            .filter(|verdict| self.count(*verdict) > 0);
        let counts: Vec<String> = [Verdict::Passed, Verdict::Failed]
            .into_iter()
            .chain(rare)
            .map(|it| match self.flaky().count() {
                flaky @ 1.. if it == Verdict::Passed => {
                    format!("{} passed ({flaky} flaky)", self.count(it))
                }
                _ => format!("{} {}", self.count(it), it.word()),
            })
            .collect();
        let outcome = match self.exit() {
            Exit::Passed => "ok",
            Exit::Failed => "FAILED",
            Exit::BadInput => "BAD INPUT",
            Exit::NoJudgement if self.problems.iter().any(|it| it.kind == ProblemKind::Cleanup) => {
                "NOT CLEAN"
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
