//! Where a report hides the values of Secrets. The known values are shared by the whole process,
//! so each test uses one of its own.

use serde_json::{Value, json};

use super::*;
use crate::report::ReportFiles;
use crate::report::files::EVIDENCE;
use crate::support::secrets::{HIDDEN, learn_text};

#[test]
fn a_value_that_is_learnt_late_is_hidden_in_every_field_with_text_from_outside() {
    let stored = |text: &str| {
        let mut report = certified(Report::begin(), &[]);
        (report.run, report.started) = Default::default();
        report.certificate.as_mut().unwrap().limits.push(text.into());
        let mut report = json!(report);
        report["problems"] = json!([{"kind": "setup", "message": text}]);
        report["exploration"] = json!({
            "seed": 1, "tried": 1, "notTried": 0, "left": 0, "secondsAPlan": 1,
            "findings": [{"id": "a", "symptom": "check", "plans": [text]}],
            "unconfirmed": [text],
            "plans": [{"case": "a", "plan": text, "outcome": "not-judged", "reason": text}],
        });
        report["cases"] = json!([{
            "id": "a", "verdict": "failed", "seconds": 1, "repetition": 1,
            "description": text, "reason": text, "remarks": [text],
            "finding": {
                "check": text, "message": text, "events": [text], "logs": [text], "requests": [text],
                "differences": [{"object": text, "path": text, "expected": text, "actual": text}],
            },
            "timeline": [{
                "lane": "object", "subject": text, "at": 0, "text": text,
                "changes": [{"path": text, "before": text, "after": text}],
            }],
        }]);
        serde_json::from_value::<Report>(report).unwrap()
    };
    let mut report = stored("late-9f3k2");
    learn_text("late-9f3k2");
    report.hide_secrets();
    assert_eq!(json!(report), json!(stored(HIDDEN)));
}

#[test]
fn the_id_the_file_and_the_rerun_command_stay_whole() {
    let value = "whole-7d1q8";
    learn_text(value);
    let mut case = case(value, Verdict::Failed);
    let finding = case.finding.as_mut().unwrap();
    (finding.file, finding.rerun, finding.message) = (value.into(), value.into(), value.into());
    case.hide_secrets();
    let finding = case.finding.unwrap();
    let found = [&*case.id, finding.file.to_str().unwrap(), &finding.rerun, &finding.message];
    assert_eq!(found, [value, value, value, HIDDEN]);
}

#[test]
fn a_long_line_is_cut_only_after_its_secret_is_hidden_and_between_characters() {
    let value = "straddling-4m6x0-the-limit";
    learn_text(value);
    let start = "x ".repeat(195);
    let logs = vec![format!("{start}{value}"), format!("x{}", "é".repeat(300))];
    let finding = Finding { logs, ..Finding::default() }.scrubbed();
    assert_eq!(finding.logs, [format!("{start}{HIDDEN}"), format!("x{}...", "é".repeat(199))]);
}

#[test]
fn evidence_is_written_without_secrets_and_its_objects_stay_json() {
    let value = "evidence\"5t2w7";
    learn_text(value);
    let objects = |text| json!([{"kind": "ConfigMap", "data": {"k": text}}]);
    let mut report = report(&[("../a", Verdict::Failed)]);
    report.cases[0].evidence =
        vec![(EVIDENCE[0], objects(value).to_string()), (EVIDENCE[2], format!("got {value}"))];
    let dir = tempfile::tempdir().unwrap();
    report.save(&ReportFiles { evidence: Some(dir.path().into()), ..ReportFiles::default() });
    let folder = dir.path().join(&report.run).join("01----a");
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&read("objects.json")).unwrap(), objects(HIDDEN));
    assert_eq!(read("log.txt"), format!("got {HIDDEN}"));
}
