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

/// Runs the reference operator without the right to create Deployments.
fn without_a_right(environment: &[(&str, &str)]) -> (Project, Outcome) {
    let cases = project(
        "steps:
  - create: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: mine}, value: 1}
  - create: {apiVersion: reference.seaworthy.dev/v1, kind: WebApp, metadata: {name: shop}, spec: {greeting: hi}}
  - logs: is forbidden
  - {expect: {apiVersion: apps/v1, kind: Deployment}, timeout: 100ms}
",
    )
    .copying("fixtures/systems/web-apps", "system");
    let rights = "[deployments], verbs: [get, list, watch, create";
    let manifest =
        read(&cases, "system/operator.yaml").replace(rights, &rights.replace(", create", ""));
    let cases = cases.file("system/operator.yaml", manifest);
    let args = ["run", "s", "--system=system/system.yaml", "--html=r.html", "--json=r.json"];
    let mut command = cases.command(&args);
    command.envs(environment.iter().copied()).env("GITHUB_WORKSPACE", cases.path(""));
    let run = Outcome::of(&mut command).with_report(&cases.path("r.json"));
    run.exits(1);
    (cases, run)
}

#[test]
fn a_refused_request_is_shown_with_the_servers_words_and_annotated_on_github() {
    let (_, run) = without_a_right(&[("GITHUB_ACTIONS", "true")]);
    let finding = &run.cases()[0]["finding"];
    let [refused] = &finding["refused"].as_array().unwrap()[..] else { panic!("{finding}") };
    assert!(
        refused.as_str().unwrap().contains(r#"403 deployments.apps is forbidden: User "system:"#)
    );
    let writes = finding["requests"].to_string();
    assert!(writes.contains("deployments") && !writes.contains("leases"), "{writes}");
    run.says("refused requests:\n    create deployments").says(
        "\n::error file=s/c.case.yaml,line=5,title=s/c failed::s/c.case.yaml:5: expect%0Aexpected",
    );
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_the_likely_cause_comes_first_and_the_log_can_be_searched() {
    let (cases, run) = without_a_right(&[]);
    run.never_says("::error");
    let seen = in_browser(
        &cases,
        &read(&cases, "r.html"),
        r##"const texts = (css) => [...document.querySelectorAll(css)].map((node) => node.textContent);
        const found = (value) => {
            Object.assign(document.querySelector("#log [type=search]"), {value}).oninput();
            return texts("#log tr:not([hidden])").length > 0;
        };
        return {first: texts("h3")[0], cause: texts("#causes td")[0].includes("is forbidden"),
            red: texts(".row.request:has(.marked)"), found: ["FORBIDDEN", "no such words"].map(found),
            outside: texts("#last summary").filter((text) => text.includes("mine"))};"##,
    );
    assert_eq!(
        seen,
        json!({"first": "Likely causes", "cause": true, "red": ["create deployments"],
            "found": [true, false], "outside": ["PriorityClass mine (cluster-wide)"]})
    );
}
