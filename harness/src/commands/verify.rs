//! `verify`: a stored certificate against the suites as they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use crate::plan::{Plan, Planned, Selection, Sources};
use crate::report::certificate::{Certificate, Level, Profile};
use crate::report::contents::Contents;
use crate::report::{Audit, Report, SuiteReport, Verdict, some_of};
use crate::support::error::{Exit, InputError, Position};

/// This file lies beside the built-in suites, and says what each of them was in the first release.
const RELEASED: &str = "released.json";

#[derive(Deserialize)]
struct Released {
    digest: String,
    /// The profile for a system that claims every feature.
    profile: Profile,
}

#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    /// What a reader should know, even if it verifies.
    notes: Vec<String>,
}

impl Report {
    /// Whether this certificate is for these suites as they are now, and follows from its verdicts.
    /// With no target, the suites are the built-in ones that it names.
    pub fn verify(&self, mut selection: Selection) -> Result<Audit, InputError> {
        if self.without_system {
            return Err(InputError::new(
                "this is the report of a control run (--without-system), which certifies nothing",
            ));
        }
        let stated = (self.certificate.as_ref())
            .ok_or_else(|| InputError::new("this report was not written by `certify`"))?;
        let built_in = selection.built_in_suites.clone().unwrap_or_default();
        if selection.targets.is_empty() {
            // The report comes from somebody else, so a suite's name in it must not be taken as a
            // path.
            let path = |Profile { suite, .. }: &Profile| match suite.contains(['/', '.'])
                || !built_in.join(suite).is_dir()
            {
                true => {
                    Err(InputError::new(format_args!("`{suite}` is not built in; give its path")))
                }
                false => Ok(built_in.join(suite).display().to_string()),
            };
            selection.targets = stated.profiles.iter().map(path).collect::<Result<_, _>>()?;
        }
        let plan = Plan::load(&selection)?.whole()?;
        let mut found = Findings::default();
        let mut claims = self.claims(stated, &mut found);
        for ((planned, quick), sources) in plan.suites.iter().zip(&plan.digests).zip(&plan.sources)
        {
            let released = released(&built_in, planned)?;
            let now = Now { planned, quick_digest: &quick.digest, sources, released };
            // Suites in two directories may have one name.
            let named =
                claims.iter().enumerate().filter(|(_, (suite, _))| suite.name == quick.name);
            let checked = named.map(|(index, (suite, profile))| (index, now.check(suite, profile)));
            let Some((index, best)) = checked.min_by_key(|(_, it)| it.faults.len()) else {
                found.faults.push(format!("{}: the report has no such profile", quick.name));
                continue;
            };
            claims.remove(index);
            let of_suite = |line: String| format!("{}: {line}", quick.name);
            found.faults.extend(best.faults.into_iter().map(of_suite));
            found.notes.extend(best.notes.into_iter().map(of_suite));
        }
        let unchecked = claims.iter().map(|(suite, _)| &suite.name);
        found
            .faults
            .extend(unchecked.map(|name| format!("{name}: no suite of this name was given")));
        found.faults.extend(self.inconsistencies(stated));

        let notes = found.notes.iter().map(|note| format!("note: {note}"));
        let (last, exit) = match found.faults.is_empty() {
            true => (format!("verified: {}", stated.result), self.exit()),
            false => ("NOT VERIFIED".to_owned(), Exit::Failed),
        };
        let lines = self.remark_lines().into_iter().chain(notes).chain(found.faults).chain([last]);
        Ok(Audit { lines: lines.collect(), exit })
    }

    /// Each profile, with what the report says of its suite's files.
    fn claims<'a>(
        &'a self,
        stated: &'a Certificate,
        found: &mut Findings,
    ) -> Vec<(&'a SuiteReport, &'a Profile)> {
        let mut suites = Vec::from_iter(&self.suites);
        let mut claims = Vec::new();
        for profile in &stated.profiles {
            match suites.iter().position(|suite| suite.name == profile.suite) {
                Some(index) => claims.push((suites.remove(index), profile)),
                None => found.faults.push(format!("{}: the report has no digest", profile.suite)),
            }
        }
        claims
    }

    /// The ways in which the report contradicts itself.
    fn inconsistencies(&self, stated: &Certificate) -> Vec<String> {
        // An older report has the number only in the command; its shards may differ.
        let repeat = self.repeat.max(stated.repeat()).unwrap_or(1);
        let mut faults = Vec::from_iter(self.lost_repetitions(repeat));
        let doubtful = (self.cases.iter())
            .filter(|it| it.verdict == Verdict::Passed && it.finding.is_some() && !it.flaky);
        faults.extend(doubtful.map(|case| format!("{} has passed, and has a failure", case.id)));
        let mut judged = self.clone();
        judged.settle();
        if (&judged.certificate, judged.exit_code) != (&self.certificate, self.exit_code) {
            faults.push("its results do not follow from its verdicts".to_owned());
        }
        faults
    }

    /// Says which rows lack one of `repeat` or more repetitions, or have one twice.
    pub(crate) fn lost_repetitions(&self, repeat: usize) -> Option<String> {
        let mut rows: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for case in &self.cases {
            rows.entry(&case.id).or_default().push(case.repetition);
        }
        rows.retain(|_, numbers| {
            numbers.sort_unstable();
            numbers.len() < repeat || !numbers.iter().copied().eq(1..=numbers.len())
        });
        let rows = Some(rows.into_keys()).filter(|rows| rows.len() > 0)?;
        Some(format!("a repetition is missing or given twice, of {}", some_of(rows)))
    }
}

fn released(built_in: &Path, planned: &Planned) -> Result<Option<Released>, InputError> {
    let (file, name) = (built_in.join(RELEASED), &planned.suite.name);
    let is_built_in =
        built_in.join(name).canonicalize().ok() == planned.suite.dir.canonicalize().ok();
    let Some(text) = std::fs::read(&file).ok().filter(|_| is_built_in) else { return Ok(None) };
    let all = serde_json::from_slice::<BTreeMap<String, Released>>(&text);
    Ok(all.map_err(|error| Position::whole(&file).error(error))?.remove(name))
}

/// One suite as it is now.
struct Now<'a> {
    planned: &'a Planned,
    quick_digest: &'a str,
    sources: &'a Sources,
    released: Option<Released>,
}

impl Now<'_> {
    fn check(&self, suite: &SuiteReport, profile: &Profile) -> Findings {
        let claimed = profile.features.iter().filter(|feature| feature.level == Level::Claimed);
        let claimed: Vec<&str> = claimed.map(|feature| &*feature.name).collect();
        let mut found = Findings::default();
        let mut due = super::certify::profile(self.planned, claimed.clone());
        match (&suite.contents, &self.released) {
            (Some(contents), _) => self.check_files(&suite.digest, contents, &mut found),
            (None, _) if suite.digest == self.quick_digest => {}
            (None, Some(released)) if suite.digest == released.digest => {
                due = released.profile.claiming(&claimed);
                found.notes.push(
                    "the report is for an older form of this built-in suite, which has changed since".into(),
                );
            }
            (None, _) => found
                .faults
                .push(format!("the report is for other files than {}", self.quick_digest)),
        }
        if found.faults.is_empty() && due.demands() != profile.demands() {
            found.faults.push("the report requires other cases than the suite does".into());
        }
        found.notes.extend(suite.contents.is_none().then(|| {
            "checked by the older rule, which can miss a file that is reached through a template, \
             a directory or an unusual name; certify again to cover those"
                .to_owned()
        }));
        found
    }

    fn check_files(&self, digest: &str, stated: &Contents, found: &mut Findings) {
        if digest != stated.digest() {
            found.faults.push("its digest is not that of the files that it lists".into());
        }
        let mut sources = self.sources.clone();
        sources.whole_directories = true;
        let now = sources.take_like(stated);
        let mut changes: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        let mut unchecked: BTreeSet<&str> = stated.unchecked.iter().map(String::as_str).collect();
        for name in stated.differences(&now.contents) {
            let change = match [stated, &now.contents].map(|it| it.files.contains_key(name)) {
                [true, true] => "changed",
                [true, false] => "gone or no longer reached",
                _ if now.names(name) => "added",
                _ => {
                    unchecked.insert(name);
                    continue;
                }
            };
            changes.entry(change).or_default().insert(name);
        }
        found.faults.extend(changes.into_iter().map(|(change, names)| {
            format!("the report is for other files; {change}: {}", some_of(names))
        }));
        found.notes.extend((!unchecked.is_empty()).then(|| {
            format!(
                "not checked, as the system's, the run's or later files: {}",
                some_of(unchecked)
            )
        }));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::plan::Selection;
    use crate::report::Report;

    #[test]
    fn a_released_certificate_outlasts_a_change_to_the_built_in_suite() {
        let built_in = tempfile::tempdir().unwrap();
        let profile = |level: &str, cases: &[&str], required: &[&str]| {
            json!({"suite": "s", "result": "incomplete", "required": required, "overrides": [],
                "features": [{"name": "more", "level": level, "cases": cases}]})
        };
        let all = profile("claimed", &["s/b"], &["s/a", "s/b"]);
        let released = json!({"s": {"digest": "sha256:then", "profile": all}});
        std::fs::write(built_in.path().join(super::RELEASED), released.to_string()).unwrap();
        std::fs::create_dir(built_in.path().join("s")).unwrap();
        std::fs::write(built_in.path().join("s/new.case.yaml"), "steps: [{run: 'true'}]").unwrap();
        let verify = |digest: &str, required: &[&str]| {
            let mut report = json!(Report::begin());
            report["suites"] = json!([{"name": "s", "digest": digest}]);
            report["certificate"] = json!({"result": "incomplete", "command": "", "limits": [],
                "images": [], "profiles": [profile("unclaimed", &[], required)]});
            let mut selection = Selection::default();
            selection.built_in_suites = Some(built_in.path().to_owned());
            serde_json::from_value::<Report>(report).unwrap().verify(selection).unwrap().to_string()
        };
        let said = verify("sha256:then", &["s/a"]);
        assert!(
            said.contains("has changed since") && said.ends_with("verified: incomplete"),
            "{said}"
        );
        assert!(verify("sha256:then", &[]).contains("requires other cases"));
        assert!(verify("sha256:other", &["s/a"]).contains("for other files"));
    }
}
