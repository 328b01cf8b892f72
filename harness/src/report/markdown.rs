//! A summary for a pull request or a CI job's page.

use super::{Report, Verdict, plain};

/// CI systems refuse a summary past about 1 MiB.
const SHOWN: usize = 50;

impl Report {
    pub(super) fn markdown(&self) -> String {
        let mut parts = vec![format!("## Seaworthy: {}", self.headline())];
        let conclusions = self.conclusions();
        parts.extend((!conclusions.is_empty()).then(|| block(&conclusions.join("\n"))));
        parts.extend(self.problems().take(SHOWN).map(|problem| block(&problem)));
        let verdicts =
            [Verdict::Failed, Verdict::Inconclusive, Verdict::KnownFailure, Verdict::Skipped];
        let sections = verdicts.map(|verdict| {
            (verdict.word(), Vec::from_iter(self.cases.iter().filter(|it| it.verdict == verdict)))
        });
        for (word, cases) in sections.into_iter().chain([("flaky", self.flaky().collect())]) {
            let (count, cases) = (cases.len(), cases.into_iter().take(SHOWN));
            if count > 0 {
                parts.push(format!("### {count} {word}"));
                parts.push(block(&cases.map(ToString::to_string).collect::<Vec<_>>().join("\n")));
            }
            if count > SHOWN {
                parts.push(format!("The other {} are in the JSON report.", count - SHOWN));
            }
        }
        parts.join("\n\n") + "\n"
    }
}

/// A code block with a fence that nothing inside can close.
fn block(text: &str) -> String {
    let longest = text.split(|char| char != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", plain(text).trim_end())
}
