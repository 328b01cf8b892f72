//! The files that a run leaves, and its page in a real browser.

use serde_json::{Value, json};

use crate::cases::project;
use crate::support::{Outcome, Project};

const FILES: &[&str] =
    &["s", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md", "--evidence", "evidence"];
const HOSTILE: &str = r#"</script><img src=x onerror=document.title='owned'>]]>```\e[31m"#;

fn mixed() -> (Project, Outcome) {
    let cases = project(&format!(
        r#"
rows: [{{name: passed, value: new}}, {{name: failed, value: other}}]
steps:
  - create: {{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{k: hunter-two}}}}
  - create: {{CM, metadata: {{name: a}}, data: {{k: old, copy: hunter-two, text: "{HOSTILE}"}}}}
  - patch: {{CM, metadata: {{name: a}}, data: {{k: new}}}}
  - seen: {{apiVersion: v1, kind: Secret}}
  - seen: {{CM, data: {{k: new}}}}
  - {{expect: {{CM, metadata: {{name: a}}, data: {{k: "${{{{ row.value }}}}"}}}}, timeout: 100ms}}
"#
    ))
    .file("s/skipped.case.yaml", "needs: [kubelet]\nsteps: [{run: 'true'}]")
    .file("s/failed-loudly.case.yaml", format!("steps: [{{run: [sh, -c, 'grep token $KUBECONFIG; echo \"$0\"; false', \"{HOSTILE}\"]}}]"));
    let run = cases.run_shared(FILES);
    run.exits(1).verdicts_as_named();
    (cases, run)
}

fn read(project: &Project, name: &str) -> String {
    std::fs::read_to_string(project.path(name)).unwrap()
}

/// Runs `script` in the page once it is drawn, and gives its result.
fn in_browser(project: &Project, page: &str, script: &str) -> Value {
    let probe = format!(
        "<script>document.body.textContent = 'RESULT' + encodeURIComponent(JSON.stringify((() => {{ {script} }})())) + ' '</script></body>"
    );
    std::fs::write(project.path("probed.html"), page.replace("</body>", &probe)).unwrap();
    let flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ];
    let mut browser = std::process::Command::new("chromium");
    browser
        .args(flags)
        .arg(format!("--user-data-dir={}", project.path("profile").display()))
        .arg(project.path("probed.html"));
    let dom = Outcome::of(&mut browser).stdout;
    let result = dom
        .split_once("<body>RESULT")
        .unwrap_or_else(|| panic!("{dom}"))
        .1
        .split(' ')
        .next()
        .unwrap();
    serde_json::from_str(&form_urlencoded::parse(result.as_bytes()).next().unwrap().0).unwrap()
}

#[test]
fn every_form_agrees_and_holds_no_secret_or_markup() {
    let (cases, run) = mixed();
    let (xml, markdown) = (read(&cases, "r.xml"), read(&cases, "r.md"));
    assert!(
        xml.contains(r#"<testsuite name="s" tests="4" skipped="1" errors="0" failures="2""#)
            && !xml.contains("<img"),
        "{xml}"
    );
    assert!(
        markdown.starts_with("## Seaworthy: FAILED: 1 passed, 2 failed, 1 skipped")
            && markdown.contains("````text"),
        "{markdown}"
    );
    let folder = format!("evidence/{}/01-s-c-failed", run.report["run"].as_str().unwrap());
    let objects = read(&cases, &format!("{folder}/objects.json"));
    assert!(
        objects.contains(r#""k": "new""#) && objects.contains(r#""k": "<secret>""#),
        "{objects}"
    );
    let kubeconfig = std::fs::read_to_string(&crate::support::shared().kubeconfig).unwrap();
    let kubeconfig: Value = serde_json::from_str(&kubeconfig).unwrap();
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    for text in [
        xml,
        markdown,
        objects,
        read(&cases, "r.html"),
        read(&cases, "report.json"),
        run.to_string(),
    ] {
        for banned in ["hunter-two", "aHVudGVyLXR3bw", token, "\x1b"] {
            assert!(!text.contains(banned), "{banned:?} in {text}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_written_spoils_the_run_in_every_form() {
    let cases = project("steps: [{run: 'true'}]");
    let run = cases.run_shared(&["s", "--junit", "r.xml", "--markdown", "/dev/full"]);
    assert_eq!(run.exits(3).says("No space left").report["exitCode"], 3);
    assert!(read(&cases, "r.xml").contains(r#"errors="1""#));
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_the_page_opens_on_the_failure_and_shows_what_changed() {
    let (cases, run) = mixed();
    let page = read(&cases, "r.html");
    let seen = in_browser(
        &cases,
        &page,
        r##"const texts = (css) => [...document.querySelectorAll(css)].map((node) => node.textContent);
        const seen = {listed: texts("#cases button"), opened: texts("h2")};
        [...document.querySelectorAll(".row.object")].find((row) => row.textContent === "ConfigMap a").querySelectorAll("button")[1].click();
        seen.changed = texts("#moment td");
        document.querySelectorAll("#cases button")[1].click();
        seen.hostile = texts("main pre")[0].includes("</" + "script><img") && !document.querySelector("img");
        document.querySelector("[name=passed]").click();
        Object.assign(document.getElementById("search"), {value: "c/pass"}).oninput();
        return {...seen, filtered: texts("#cases button")};"##,
    );
    assert_eq!(
        seen,
        json!({"listed": ["s/c/failed", "s/failed-loudly"], "opened": ["failed s/c/failed"],
            "changed": ["data.k", "\"old\"", "\"new\""], "hostile": true, "filtered": ["s/c/passed"]})
    );

    // What is drawn must not grow with the report.
    let mut large = run.report.clone();
    large["cases"] = vec![run.cases()[0].clone(); 10_000].into();
    let (before, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    let after = rest.split_once("</script>").unwrap().1;
    let page = format!(
        r#"{before}type="application/json">{}</script>{after}"#,
        large.to_string().replace('<', r"\u003c")
    );
    let drawn = in_browser(
        &cases,
        &page,
        r#"return [document.querySelectorAll("li").length, document.getElementById("more").textContent];"#,
    );
    assert_eq!(drawn, json!([200, "Show more (9800 left)"]));
}
