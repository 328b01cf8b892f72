//! A summary for a pull request or a CI job's page.

use super::{CaseReport, Report, Verdict, printable};

/// How many cases of each verdict are shown. CI systems refuse a summary of more than about 1 MiB.
const SHOWN: usize = 50;

impl Report {
    pub(super) fn markdown(&self) -> String {
        let mut parts = vec![format!("## Seaworthy: {}", self.headline())];
        let mut conclusions = self.conclusions();
        if let Some(more) = conclusions.len().checked_sub(20 * SHOWN).filter(|more| *more > 0) {
            conclusions.truncate(20 * SHOWN);
            conclusions.push(format!("{more} more lines follow from the JSON report."));
        }
        parts.extend((!conclusions.is_empty()).then(|| block(&conclusions.join("\n"))));
        parts.extend(self.problems().take(SHOWN).map(|problem| block(&problem)));
        let verdicts =
            [Verdict::Failed, Verdict::Inconclusive, Verdict::KnownFailure, Verdict::Skipped];
        let sections = verdicts.map(|verdict| {
            (verdict.word(), Vec::from_iter(self.cases.iter().filter(|it| it.verdict == verdict)))
        });
        let remarked = self.remarked_passes().filter(|case| !case.flaky);
        let passes =
            [("flaky", self.flaky().collect()), ("passed with remarks", remarked.collect())];
        let show = |case: &CaseReport| match self.without_system {
            true => case.in_control_run().to_string(),
            false => case.to_string(),
        };
        for (word, cases) in sections.into_iter().chain(passes) {
            let (count, cases) = (cases.len(), cases.into_iter().take(SHOWN));
            if count > 0 {
                parts.push(format!("### {count} {word}"));
                parts.push(block(&cases.map(show).collect::<Vec<_>>().join("\n")));
            }
            if count > SHOWN {
                parts.push(format!("The other {} are in the JSON report.", count - SHOWN));
            }
        }
        parts.join("\n\n") + "\n"
    }
}

/// Wraps the text in a code block whose fence is longer than any run of backticks inside it.
fn block(text: &str) -> String {
    let longest = text.split(|char| char != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", printable(text).trim_end())
}
