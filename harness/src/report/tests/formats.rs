//! How each format shows verdicts, and keeps text from users and clusters from acting as markup.

use super::*;
use Verdict::*;

/// Makes a report that has `text` wherever text from outside can stand.
fn saying(text: &str) -> Report {
    let mut report = report(&[(&format!("{text}/a"), Failed), ("s/b", Skipped)]);
    report.cases[0].remarks.push(text.into());
    let finding = report.cases[0].finding.as_mut().unwrap();
    (finding.message, finding.logs) = (text.into(), strings(&[text]));
    report.cases[1].reason = Some(text.into());
    report.notes.push(text.into());
    report.add_problem(Problem::new(ProblemKind::Setup, text));
    report
}

fn junit(report: &Report) -> String {
    String::from_utf8(report.junit().unwrap()).unwrap()
}

#[test]
fn junit_gives_each_verdict_its_element() {
    let element = |report: Report| {
        let xml = junit(&report);
        let (_, case) = xml.split_once(r#"<testcase name="s/a""#).unwrap();
        let (case, _) = case.split_once("</testsuite>").unwrap();
        let mut known = ["<failure", "<error", "<skipped", "<flakyFailure"].into_iter();
        known.find(|element| case.contains(element)).unwrap_or_default()
    };
    let plain = VERDICTS.map(|verdict| element(report(&[("s/a", verdict)])));
    assert_eq!(plain, ["", "<failure", "<skipped", "<error", "<skipped"]);
    let without = VERDICTS.map(|verdict| element(control(report(&[("s/a", verdict)]))));
    assert_eq!(without, ["<failure", "", "<skipped", "", ""]);
    let mut flaky = report(&[("s/a", Passed)]);
    flaky.cases[0].flaky = true;
    assert_eq!(element(flaky), "<flakyFailure");
}

#[test]
fn junit_escapes_markup_and_drops_what_xml_cannot_hold() {
    let xml = junit(&saying("<b x=\"1\">&]]>\0\u{1b}\u{fffe}\u{ffff}"));
    for raw in ["<b ", "x=\"1\"", "&]]", "]]>", "\0", "\u{1b}", "\u{fffe}", "\u{ffff}"] {
        assert!(!xml.contains(raw), "{raw:?} is in:\n{xml}");
    }
    assert_has(&xml, "&lt;b x=&quot;1&quot;&gt;&amp;]]&gt;\\u{0}\\u{1b}\u{fffd}\u{fffd}");
}

#[test]
fn no_text_can_close_a_code_block_in_markdown() {
    let markdown = saying("\n```\n````\n# outside\n").markdown();
    let (mut fence, mut outside) = (None, Vec::new());
    for line in markdown.lines() {
        let ticks = line.trim_start().chars().take_while(|char| *char == '`').count();
        match fence {
            None if ticks >= 3 => fence = Some(ticks),
            None => outside.extend((!line.is_empty()).then_some(line)),
            Some(opened) if ticks >= opened => fence = None,
            Some(_) => {}
        }
    }
    let headline = "## Seaworthy: FAILED: 0 passed, 1 failed, 1 skipped in 0.0s";
    assert_eq!((fence, outside), (None, vec![headline, "### 1 failed", "### 1 skipped"]));
    assert_has(&markdown, "# outside");
}

#[test]
fn markdown_shows_fifty_cases_of_a_verdict_and_counts_the_rest() {
    let markdown = report(&[("a", Failed); 52]).markdown();
    assert_eq!(markdown.matches("it differs").count(), 50);
    assert_has(&markdown, "### 52 failed");
    assert_has(&markdown, "The other 2 are in the JSON report.");
}

#[test]
fn the_page_holds_the_whole_report_and_no_markup_from_it() {
    let report = saying("</script><!--<script><img src=x>");
    let html = report.html().unwrap();
    let tags = |html: &str| html.matches('<').count();
    assert_eq!(tags(&html), tags(&saying("plain").html().unwrap()));
    let (_, data) = html.split_once(r#"<script id="report" type="application/json">"#).unwrap();
    let (data, _) = data.split_once("</script>").unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(data).unwrap(), serde_json::json!(report));
}

#[test]
fn no_text_for_a_terminal_holds_a_control_character() {
    let report = saying("\u{1b}[2J\r");
    let texts = [
        report.cases[0].to_string(),
        report.cases[1].to_string(),
        report.problems().collect(),
        report.summary(),
        report.markdown(),
        Report::begin().compare(&report).unwrap().to_string(),
    ];
    for text in texts {
        assert!(!text.contains(['\u{1b}', '\r']), "{text:?}");
        assert_has(&text, r"\u{1b}[2J");
    }
}
