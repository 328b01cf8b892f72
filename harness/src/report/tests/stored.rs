//! Writing a report's files, and reading reports back.

use serde_json::{Value, json};

use super::*;
use crate::report::ReportFiles;
use crate::report::files::begins_a_report;
use crate::support::error::{Exit, InputError};
use Verdict::*;

fn read_all(text: &str) -> Result<Vec<Report>, InputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Report::read_all(file.path())
}

/// Reads a passing report after `change` has edited its JSON.
fn read_changed(change: impl FnOnce(&mut Value)) -> Result<Report, String> {
    let mut stored = json!(report(&[("a", Passed)]));
    change(&mut stored);
    read_all(&stored.to_string()).map(|mut all| all.remove(0)).map_err(|error| error.message)
}

fn all_files(dir: &tempfile::TempDir) -> ReportFiles {
    let [json, junit, html, markdown] =
        ["r.json", "r.xml", "r.html", "r.md"].map(|name| Some(dir.path().join(name)));
    ReportFiles { json, junit, html, markdown, evidence: None }
}

#[test]
fn a_saved_report_reads_back_and_each_format_is_recognised_as_a_report() {
    let dir = tempfile::tempdir().unwrap();
    let files = all_files(&dir);
    let mut report = certified(report(&[("a", Failed), ("b", Skipped)]), &[profile(&["a"], &[])]);
    report.save(&files);
    assert_eq!(json!(Report::read(files.json.as_ref().unwrap()).unwrap()), json!(report));
    let is_report =
        |path: &std::path::Path| begins_a_report(&std::fs::read_to_string(path).unwrap(), path);
    let paths = [files.json, files.junit, files.html, files.markdown].map(Option::unwrap);
    assert_eq!(paths.each_ref().map(|path| is_report(path)), [true; 4]);
    std::fs::write(&paths[0], r#"{"seaworthy": true, "cases": []}"#).unwrap();
    assert!(!is_report(&paths[0]));
}

#[test]
fn a_file_that_cannot_be_written_makes_those_written_before_it_say_no_pass() {
    let dir = tempfile::tempdir().unwrap();
    let files = all_files(&dir);
    std::fs::create_dir(files.markdown.as_ref().unwrap()).unwrap();
    let mut report = report(&[("a", Passed)]);
    report.save(&files);
    assert_eq!(report.exit(), Exit::NoJudgement);
    let stored = Report::read(&files.json.unwrap()).unwrap();
    assert_eq!((stored.exit_code, stored.problems[0].kind), (3, ProblemKind::Output));
    assert_has(&std::fs::read_to_string(files.junit.unwrap()).unwrap(), "<error");
    assert_has(&std::fs::read_to_string(files.html.unwrap()).unwrap(), "<h1>NO JUDGEMENT");
}

#[test]
fn another_version_is_refused_by_its_number_whatever_its_fields() {
    let refusal = read_changed(|it| *it = json!({"version": 2, "cases": "other"})).unwrap_err();
    assert_eq!(refusal, "this report is of version 2, and this Seaworthy reads version 1");
}

#[test]
fn fields_of_a_later_release_are_ignored_but_an_unknown_verdict_is_refused() {
    let later = read_changed(|it| (it["novel"], it["cases"][0]["novel"]) = (json!(1), json!(1)));
    assert_eq!(later.unwrap().exit(), Exit::Passed);
    let refusal = read_changed(|it| it["cases"][0]["verdict"] = json!("fine")).unwrap_err();
    assert_has(&refusal, "unknown variant `fine`");
}

#[test]
fn a_report_without_its_cases_or_its_problems_is_refused() {
    for field in ["version", "cases", "problems"] {
        let refusal = read_changed(|it| _ = it.as_object_mut().unwrap().remove(field));
        assert_has(&refusal.unwrap_err(), &format!("missing field `{field}`"));
    }
}

#[test]
fn the_exit_code_follows_from_the_verdicts_and_not_from_the_stored_number() {
    let report = read_changed(|it| it["cases"][0]["verdict"] = json!("failed")).unwrap();
    assert_eq!((report.exit_code, report.exit()), (0, Exit::Failed));
}

#[test]
fn a_time_that_is_no_duration_is_refused() {
    let negative = read_changed(|it| it["seconds"] = json!(-1));
    let huge = read_changed(|it| it["cases"][0]["seconds"] = json!(1e300));
    for refusal in [negative, huge] {
        assert_has(&refusal.unwrap_err(), "is no number of seconds");
    }
}

#[test]
fn a_byte_order_mark_is_skipped() {
    let text = format!("\u{feff}{}", json!(report(&[("a", Passed)])));
    assert_eq!(read_all(&text).unwrap()[0].cases[0].id, "a");
}

#[test]
fn reports_are_found_in_a_log_and_one_that_is_cut_short_is_refused_with_its_line() {
    let [first, second] = ["a", "b"].map(|id| report(&[(id, Failed)]).log_line());
    let log = format!("booting\n{first}\nit logged: {first}\n{second}");
    let found = read_all(&log).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|it| &it.cases[0].id)), ["a", "b"]);
    let error = read_all(&log[..log.len() - 10]).unwrap_err();
    assert_has(&error.message, "this is no JSON report");
    assert_eq!(error.at.unwrap().line, 4);
}
