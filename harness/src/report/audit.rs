//! The result of `verify` or `compare`, and the comparison of two reports.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::certificate::Level;
use super::{Report, Verdict};
use crate::support::error::{Exit, InputError};

/// The findings of `verify` or `compare`. They are displayed one to a line.
#[derive(Debug)]
pub struct Audit {
    pub(crate) lines: Vec<String>,
    /// The command's exit code.
    pub exit: Exit,
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&super::printable(&self.lines.join("\n")))
    }
}

impl Report {
    /// Lists what differs in `newer`. The audit fails if a row no longer passes, or has begun to
    /// fail. Between two control runs, it fails if a row has begun to pass.
    pub fn compare(&self, newer: &Self) -> Result<Audit, InputError> {
        if self.without_system != newer.without_system {
            let which = if self.without_system { "older" } else { "newer" };
            return Err(InputError::new(format_args!(
                "the {which} report is of a control run (--without-system), and the other is not"
            )));
        }
        let (before, after) = (self.facts(newer), newer.facts(self));
        let mut lines: Vec<_> = before.difference(&after).map(|fact| format!("- {fact}")).collect();
        lines.extend(after.difference(&before).map(|fact| format!("+ {fact}")));
        lines.extend(
            self.without_system.then(|| "these are control runs, so a pass is worse".into()),
        );
        let (before, after) = (self.worst_verdicts(), newer.worst_verdicts());
        let (mut worse, mut better) = (0, 0);
        for id in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let pair = [&before, &after].map(|verdicts| verdicts.get(id).copied());
            let [old, new] = pair.map(|verdict| verdict.map_or("absent", Verdict::word));
            if old != new {
                lines.push(format!("{id}: {old} -> {new}"));
                let [passed, passes] = pair.map(|verdict| verdict == Some(Verdict::Passed));
                let (is_worse, is_better) = match self.without_system {
                    true => (passes, passed && pair[1] == Some(Verdict::Failed)),
                    false => (passed || pair[1] == Some(Verdict::Failed), passes),
                };
                worse += usize::from(is_worse);
                better += usize::from(is_better);
            }
        }
        lines.push(format!("{worse} worse, {better} better"));
        Ok(Audit { lines, exit: if worse > 0 { Exit::Failed } else { Exit::Passed } })
    }

    fn facts(&self, other: &Self) -> BTreeSet<String> {
        let suites = self.suites.iter().map(|suite| {
            let theirs = other.suites.iter().find(|it| it.name == suite.name);
            let is_other_rule =
                theirs.is_some_and(|it| it.contents.is_some() != suite.contents.is_some());
            let rule = if is_other_rule { " (the two digests follow different rules)" } else { "" };
            format!("suite {} {}{rule}", suite.name, suite.digest)
        });
        let mut facts: BTreeSet<_> = suites.collect();
        facts.extend(self.cluster.iter().map(|it| format!("server {}", it.server_version)));
        if let Some(certificate) = &self.certificate {
            facts.insert(format!("result {}", certificate.result));
            facts.extend(certificate.images.iter().map(|image| format!("image of {image}")));
            for profile in &certificate.profiles {
                let claimed = profile.features.iter().filter(|it| it.level == Level::Claimed);
                facts.extend(claimed.map(|it| format!("claim {}/{}", profile.suite, it.name)));
            }
        }
        facts
    }

    /// Returns the worst verdict among each row's repetitions. In a control run, that is a pass.
    fn worst_verdicts(&self) -> BTreeMap<&str, Verdict> {
        use Verdict::*;
        let mut rising = [Passed, Skipped, KnownFailure, Inconclusive, Failed];
        rising.rotate_left(self.without_system.into());
        let with = |verdict| self.cases.iter().filter(move |case| case.verdict == verdict);
        rising.into_iter().flat_map(with).map(|case| (case.id.as_str(), case.verdict)).collect()
    }
}
