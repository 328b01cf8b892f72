//! `verify` and `compare`: a stored report against a suite, or against another.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::certificate::Level;
use super::{Report, Verdict};
use crate::{Exit, InputError, Plan, Selection};

/// What an audit found. It displays as lines.
#[derive(Debug)]
pub struct Audit {
    lines: Vec<String>,
    /// The command's exit code.
    pub exit: Exit,
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&super::plain(&self.lines.join("\n")))
    }
}

impl Report {
    /// Whether this certificate is for these suites as they are now, and follows from its verdicts.
    /// With no target, the suites are the built-in ones that it names.
    pub fn verify(&self, mut selection: Selection) -> Result<Audit, InputError> {
        let stated = (self.certificate.as_ref())
            .ok_or_else(|| InputError::new("this report was not written by `certify`"))?;
        if selection.targets.is_empty() {
            let names = stated.profiles.iter().map(|profile| profile.suite.clone());
            let built_in = selection.built_in_suites.clone().unwrap_or_default();
            // The report is another's, so it gets to name no path.
            let path =
                |name: String| match name.contains(['/', '.']) || !built_in.join(&name).is_dir() {
                    true => Err(InputError::new(format_args!(
                        "`{name}` is not built in; give its path"
                    ))),
                    false => Ok(built_in.join(name).display().to_string()),
                };
            selection.targets = names.map(path).collect::<Result<_, _>>()?;
        }
        let plan = Plan::load(&selection)?.whole()?;
        let mut faults = Vec::new();
        for (planned, digest) in plan.suites.iter().zip(&plan.digests) {
            let name = &digest.name;
            let Some(profile) = stated.profiles.iter().find(|profile| profile.suite == *name)
            else {
                faults.push(format!("{name}: the report has no such profile"));
                continue;
            };
            if !self.suites.contains(digest) {
                faults
                    .push(format!("{name}: the report is for other files than {}", digest.digest));
                continue;
            }
            let claimed = profile.features.iter().filter(|feature| feature.level == Level::Claimed);
            let due = crate::certify::profile(planned, claimed.map(|it| &*it.name).collect());
            let demands = |profile: &super::certificate::Profile| {
                let features =
                    profile.features.iter().map(|it| (it.name.clone(), it.level, it.cases.clone()));
                (profile.required.clone(), Vec::from_iter(features))
            };
            if demands(&due) != demands(profile) {
                faults.push(format!("{name}: the report requires other cases than the suite does"));
            }
        }
        let unchecked = stated
            .profiles
            .iter()
            .filter(|it| plan.digests.iter().all(|suite| suite.name != it.suite));
        faults.extend(unchecked.map(|it| format!("{}: no suite of this name was given", it.suite)));
        let mut judged = self.clone();
        judged.settle();
        if (&judged.certificate, judged.exit_code) != (&self.certificate, self.exit_code) {
            faults.push("its results do not follow from its verdicts".to_owned());
        }
        Ok(match faults.is_empty() {
            true => {
                Audit { lines: vec![format!("verified: {}", stated.result)], exit: self.exit() }
            }
            false => {
                Audit { lines: [faults, vec!["NOT VERIFIED".into()]].concat(), exit: Exit::Failed }
            }
        })
    }

    /// What differs in `newer`. It fails if a case that passed here does not pass there.
    pub fn compare(&self, newer: &Self) -> Audit {
        let (before, after) = (self.facts(), newer.facts());
        let mut lines: Vec<_> = before.difference(&after).map(|fact| format!("- {fact}")).collect();
        lines.extend(after.difference(&before).map(|fact| format!("+ {fact}")));
        let (before, after) = (self.worst_verdicts(), newer.worst_verdicts());
        let (mut worse, mut better) = (0, 0);
        for id in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let pair = [&before, &after].map(|verdicts| verdicts.get(id).copied());
            let [old, new] = pair.map(|verdict| verdict.map_or("absent", Verdict::word));
            if old != new {
                lines.push(format!("{id}: {old} -> {new}"));
                worse += usize::from(
                    pair[0] == Some(Verdict::Passed) || pair[1] == Some(Verdict::Failed),
                );
                better += usize::from(pair[1] == Some(Verdict::Passed));
            }
        }
        lines.push(format!("{worse} worse, {better} better"));
        Audit { lines, exit: if worse > 0 { Exit::Failed } else { Exit::Passed } }
    }

    fn facts(&self) -> BTreeSet<String> {
        let suites =
            self.suites.iter().map(|suite| format!("suite {} {}", suite.name, suite.digest));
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

    /// A row is as good as the worst of its repetitions.
    fn worst_verdicts(&self) -> BTreeMap<&str, Verdict> {
        use Verdict::*;
        let rising = [Passed, Skipped, KnownFailure, Inconclusive, Failed];
        let with = |verdict| self.cases.iter().filter(move |case| case.verdict == verdict);
        rising.into_iter().flat_map(with).map(|case| (case.id.as_str(), case.verdict)).collect()
    }
}
