//! The rules that turn verdicts into results, tested on reports that no run has made.

mod certificate;
mod compare;
mod exit;
mod formats;
mod merge;
mod secrets;
mod stored;

use super::certificate::{Certificate, Feature, Level, Profile};
use super::{CaseReport, Finding, Problem, ProblemKind, Report, Verdict};

const VERDICTS: [Verdict; 5] = [
    Verdict::Passed,
    Verdict::Failed,
    Verdict::Skipped,
    Verdict::Inconclusive,
    Verdict::KnownFailure,
];

const PROBLEMS: [ProblemKind; 6] = [
    ProblemKind::Input,
    ProblemKind::Webhook,
    ProblemKind::Setup,
    ProblemKind::Cleanup,
    ProblemKind::Interrupted,
    ProblemKind::Output,
];

/// Makes the entry of a row that has had its turn, with a finding if its verdict needs one.
fn case(id: &str, verdict: Verdict) -> CaseReport {
    let entry = serde_json::json!({"id": id, "verdict": verdict, "seconds": 1, "repetition": 1});
    let finding = Finding {
        check: "expect".into(),
        file: "c.case.yaml".into(),
        line: 3,
        message: "it differs".into(),
        ..Finding::default()
    };
    let has_finding = !matches!(verdict, Verdict::Passed | Verdict::Skipped);
    CaseReport {
        namespace: (verdict != Verdict::Skipped).then(|| "ns".into()),
        finding: has_finding.then(|| Box::new(finding)),
        ..serde_json::from_value(entry).unwrap()
    }
}

/// Makes a report. An id that is given again becomes a further repetition of its row.
fn report(rows: &[(&str, Verdict)]) -> Report {
    let mut report = Report::begin();
    for (id, verdict) in rows {
        let repetition = 1 + report.cases.iter().filter(|case| case.id == *id).count();
        report.cases.push(CaseReport { repetition, ..case(id, *verdict) });
    }
    report.settle();
    report
}

fn control(mut report: Report) -> Report {
    report.without_system = true;
    report.settle();
    report
}

fn with_problem(mut report: Report, kind: ProblemKind) -> Report {
    report.add_problem(Problem::new(kind, format!("problem {}", report.problems.len())));
    report
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

fn profile(required: &[&str], features: &[(&str, Level, &[&str])]) -> Profile {
    let features = features.iter().map(|(name, level, cases)| Feature {
        name: name.to_string(),
        level: *level,
        result: None,
        cases: strings(cases),
    });
    Profile {
        suite: "s".into(),
        system: None,
        result: Default::default(),
        features: features.collect(),
        required: strings(required),
        overrides: Vec::new(),
    }
}

fn certified(mut report: Report, profiles: &[Profile]) -> Report {
    report.certificate = Some(Certificate::blank(profiles.to_vec(), "seaworthy certify".into()));
    report.settle();
    report
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
