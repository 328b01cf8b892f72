//! What `certify` adds to a report, and how its result follows from the verdicts.

use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseReport, Problem, ProblemKind, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Certificate {
    pub result: Conformance,
    /// The command that repeats this certification.
    pub command: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The user, as the server knows them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// What this run could not show.
    pub limits: Vec<String>,
    pub images: Vec<Image>,
    pub profiles: Vec<Profile>,
}

/// From the best to the worst.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Conformance {
    Conformant,
    #[default]
    Incomplete,
    NotConformant,
}

/// A container's image, or a program of a host process.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Image {
    /// The workload or process.
    pub of: String,
    pub name: String,
    /// Null if the node reports none.
    pub digest: Option<String>,
}

/// One suite, as it applies to one system.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Profile {
    pub suite: String,
    pub system: Option<String>,
    pub result: Conformance,
    pub features: Vec<Feature>,
    /// Every case that needs no feature beyond the core and the claimed ones. All must pass.
    pub required: Vec<String>,
    /// The names of the suite's `values` that the system sets.
    pub overrides: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Feature {
    pub name: String,
    pub level: Level,
    /// Null if no required case names it.
    pub result: Option<Conformance>,
    pub cases: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Level {
    Core,
    /// Extended, and the system says that it has it.
    Claimed,
    Unclaimed,
}

impl fmt::Display for Conformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.of, self.name, self.digest.as_deref().unwrap_or("(no digest)"))
    }
}

impl Profile {
    /// Returns the cases and features that the profile requires, without their results.
    pub(crate) fn demands(&self) -> impl PartialEq + '_ {
        let features = self.features.iter().map(|it| (&it.name, it.level, &it.cases));
        (&self.required, Vec::from_iter(features))
    }

    /// Returns the profile that the system would have if it kept only the claims in `claimed`.
    pub(crate) fn claiming(&self, claimed: &[&str]) -> Self {
        let (mut profile, mut excused) = (self.clone(), Vec::new());
        for feature in &mut profile.features {
            if feature.level == Level::Claimed && !claimed.contains(&&*feature.name) {
                feature.level = Level::Unclaimed;
                excused.append(&mut feature.cases);
            }
        }
        let lists = profile.features.iter_mut().map(|feature| &mut feature.cases);
        lists.chain([&mut profile.required]).for_each(|ids| ids.retain(|id| !excused.contains(id)));
        profile
    }
}

impl Certificate {
    /// Returns the value of `--repeat` in the command. Merged shards have one command on each line,
    /// and the lowest value counts.
    pub(crate) fn repeat(&self) -> Option<usize> {
        let numbers = self.command.lines().map(|line| {
            let words = shlex::split(line)?;
            let mut words = words.iter().flat_map(|word| word.splitn(2, '='));
            words.find(|word| *word == "--repeat").and(words.next())?.parse().ok()
        });
        numbers.min().flatten()
    }

    pub fn blank(profiles: Vec<Profile>, command: String) -> Self {
        let (result, limits, images) = Default::default();
        Self { result, command, server: None, identity: None, limits, images, profiles }
    }

    /// Works out the result of each feature, of each profile and of the whole certificate.
    pub(super) fn judge(&mut self, cases: &[CaseReport], problems: &[Problem]) {
        let mut worst: HashMap<&str, Conformance> = HashMap::new();
        for case in cases {
            let result = match case.verdict {
                Verdict::Passed if !case.flaky => Conformance::Conformant,
                Verdict::Skipped | Verdict::Inconclusive => Conformance::Incomplete,
                _ => Conformance::NotConformant,
            };
            worst.entry(&case.id).and_modify(|it| *it = result.max(*it)).or_insert(result);
        }
        let of = |ids: &[String]| {
            ids.iter().map(|id| worst.get(&**id).copied().unwrap_or_default()).max()
        };
        for profile in &mut self.profiles {
            profile.result = of(&profile.required).unwrap_or_default();
            for feature in &mut profile.features {
                // A claim that no case tests has not been shown.
                let untested = (feature.level == Level::Claimed).then_some(Conformance::Incomplete);
                feature.result = of(&feature.cases).or(untested);
                profile.result = feature.result.into_iter().fold(profile.result, Ord::max);
            }
        }
        let problems = problems.iter().map(|problem| match problem.kind {
            ProblemKind::Webhook => Conformance::NotConformant,
            _ => Conformance::Incomplete,
        });
        self.result =
            self.profiles.iter().map(|it| it.result).chain(problems).max().unwrap_or_default();
    }

    /// Returns a line of text for each profile, feature, image and limit.
    pub(super) fn lines(&self, cases: &[CaseReport]) -> Vec<String> {
        let ran: std::collections::HashSet<_> = cases.iter().map(|case| &case.id).collect();
        let mut lines = Vec::new();
        for profile in &self.profiles {
            let system =
                profile.system.iter().map(|name| format!(" on {name}")).collect::<String>();
            let left_out = match profile.required.iter().filter(|id| !ran.contains(id)).count() {
                0 => String::new(),
                count => format!(", {count} of them not selected"),
            };
            let (suite, result, required) =
                (&profile.suite, profile.result, profile.required.len());
            lines.push(format!("{suite}{system}: {result} ({required} cases required{left_out})"));
            for Feature { name, level, result, .. } in &profile.features {
                lines.extend(match (level, result) {
                    (Level::Unclaimed, _) => Some(format!("  {name}: not claimed")),
                    (Level::Claimed, Some(result)) => Some(format!("  {name} (claimed): {result}")),
                    (_, result) => result.map(|result| format!("  {name} (core): {result}")),
                });
            }
        }
        lines.extend(self.images.iter().map(|image| format!("ran {image}")));
        lines.extend(self.limits.iter().map(|limit| format!("limit: {limit}")));
        lines
    }
}
