//! Tests of the library as a dependency. The binary starts itself again as a user's test binary.

#[expect(dead_code, reason = "it also serves the target `e2e`")]
#[path = "../e2e/sandbox.rs"]
mod sandbox;
mod subject;
#[expect(dead_code, reason = "it also serves the target `e2e`")]
#[path = "../e2e/support.rs"]
mod support;
mod system_subject;

use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

use sandbox::Sandbox;
use support::{Kept, Outcome, Project, kubectl};

const SUBJECT: &str = "AS_SUBJECT";

const NOTES: &str = "
rows: [{name: a}, {name: b}, {name: c}]
steps: [run: echo $KUBECONFIG >> used]
";

fn main() -> ExitCode {
    if std::env::var_os(SUBJECT).is_some() {
        let has_system = std::path::Path::new("old.yaml").exists();
        return if has_system { system_subject::main() } else { subject::main() };
    }
    macro_rules! trial {
        ($test:ident) => {
            Trial::test(stringify!($test), || {
                $test();
                Ok(())
            })
        };
    }
    let trials = vec![
        trial!(rust_tests_get_the_engines_verdicts_and_cleanup),
        trial!(a_rust_test_stops_and_upgrades_its_system),
        trial!(a_test_is_as_good_as_its_worst_repetition),
        trial!(bad_input_is_refused_before_a_boot),
        // It needs cargo-nextest.
        trial!(under_nextest_a_cluster_is_shared_and_a_skip_is_no_pass).with_ignored_flag(true),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Prepares `program` with the directory and the variables of `like`.
fn start(program: impl AsRef<std::ffi::OsStr>, like: &Command, flags: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(like.get_current_dir().unwrap());
    for (name, value) in like.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.env(SUBJECT, "1").env("SEAWORTHY_ARGS", flags);
    command
}

fn cargo_test(project: &Project, flags: &str, args: &[&str]) -> Outcome {
    Outcome::of(start(std::env::current_exe().unwrap(), &project.command(&[]), flags).args(args))
}

/// Returns `file:line` for the line of `subject.rs` that holds `text`.
fn line_of(text: &str) -> String {
    let index = include_str!("subject.rs").lines().position(|line| line.contains(text)).unwrap();
    format!("subject.rs:{}", index + 1)
}

fn rust_tests_get_the_engines_verdicts_and_cleanup() {
    let (project, cluster) = (Project::new().file("s/suite.yaml", ""), Kept::up());
    let mut outcome =
        cargo_test(&project, &format!("--cluster {} --json r.json", cluster.name), &[]);
    outcome.report =
        serde_json::from_slice(&std::fs::read(project.path("r.json")).unwrap()).unwrap();
    for (verdict, group, count) in
        [("passed", "s/passes/", 4), ("failed", "s/fails/", 6), ("inconclusive", "s/refused/", 4)]
    {
        let ids = outcome.with_verdict(verdict);
        assert!(ids.len() == count && ids.iter().all(|id| id.starts_with(group)), "{outcome}");
    }
    (outcome.exits(101).says("4 passed; 10 failed"))
        .says(&format!("{}: the text (expect)", line_of("\"ought\"")))
        .says("expected:  \"ought\"")
        .says("last seen: \"is\"")
        .says(&format!(
            "SEAWORTHY_ARGS='--cluster {}' cargo test -- --exact s/fails/differs",
            cluster.name
        ))
        .never_says("a step that fails ends the test")
        .says(&format!("{}: panic", line_of("on purpose")))
        .says("the test returned an error")
        .says(&format!("{}: the test ended before this step did", line_of("\"never\")")))
        .says(r#"add `.watching("v1", "ConfigMap")`"#)
        .says("must be `.alone()`")
        .says("no process behind the proxy");

    let everything = ["get", "priorityclasses,configmaps", "--all-namespaces", "--output=name"];
    let left = kubectl(&cluster.kubeconfig, &everything).read().unwrap();
    assert!(left.contains("system-node-critical"), "{left}");
    assert!(!left.lines().any(|it| it.ends_with("/m") || it.ends_with("panic")), "{left}");
}

fn a_rust_test_stops_and_upgrades_its_system() {
    let project = Project::new().file("s/suite.yaml", "system: ../old.yaml");
    let project = ["old", "new"].into_iter().fold(project, |project, name| {
        let command =
            format!("[python3, -m, http.server, -b, 127.0.0.1, -d, {name}, $(PORT_8080)]");
        let process = format!("{{name: web, command: {command}, readiness: {{port: 8080}}}}");
        (project.file(&format!("{name}.yaml"), format!("{{name: web, processes: [{process}]}}")))
            .file(&format!("{name}/version"), name)
    });
    cargo_test(&project, "", &[]).exits(0).says("1 passed");
    assert!(project.path("finally-ran").exists());
}

fn a_test_is_as_good_as_its_worst_repetition() {
    let project = Project::new().file("s/once.case.yaml", "steps: [run: mkdir made]");
    let flags = format!("--cluster {} --repeat 2 --jobs 1", support::shared().name);
    cargo_test(&project, &flags, &["--exact", "s/once"]).exits(101).says("FAILED        s/once #2");
}

fn bad_input_is_refused_before_a_boot() {
    let project = Project::new().file("s/notes.case.yaml", NOTES);
    cargo_test(&project, "--repaet 2", &[]).exits(2).says("SEAWORTHY_ARGS").says("--repeat");
    cargo_test(&project, "s/notes", &[]).exits(2).says("only flags");
    cargo_test(&project, "--filter notes --shard 2/2", &["--list"])
        .exits(0)
        .says("s/notes/b")
        .never_says("s/notes/a");
    // Cargo gives the same filters to every test target, so one that fits no row is only named.
    (cargo_test(&project, "--filter ntoes", &[]).exits(0)).says("did you mean `notes`?");
    (cargo_test(&project, "", &["nothing", "--skip", "ntoes"]).exits(0))
        .says("the filter `nothing` selects none")
        .says("--skip `ntoes` selects none");
    let project = project.file("s/typo.case.yaml", "steps:\n  - expcet: a");
    cargo_test(&project, "", &[]).exits(2).says("typo.case.yaml:2").says("did you mean `expect`");
}

fn under_nextest_a_cluster_is_shared_and_a_skip_is_no_pass() {
    // A crate with no dependencies, whose test becomes the subject.
    let manifest = "package = {name = 'user', edition = '2024'}\n\
        test = [{name = 'e2e', path = 'e2e.rs', harness = false}]\n[workspace]";
    let test = format!(
        "use std::os::unix::process::CommandExt;
        fn main() {{ panic!(\"{{}}\", std::process::Command::new({:?}).args(std::env::args().skip(1)).exec()) }}",
        std::env::current_exe().unwrap()
    );
    let project = Project::new()
        .file("Cargo.toml", manifest)
        .file("e2e.rs", test)
        .file("s/notes.case.yaml", NOTES)
        .file("s/skipped.case.yaml", "needs: [kubelet]\nsteps: [run: 'true']");
    let sandbox = Sandbox::new(project);
    let nextest = |args: &[&str]| {
        let mut command = start("cargo", &sandbox.command(&[]), "");
        command.args([
            "nextest",
            "run",
            "--color=never",
            "--target-dir=target",
            "--test-threads=2",
        ]);
        let outcome = Outcome::of(command.args(args));
        sandbox.await_empty();
        outcome
    };

    nextest(&["s/notes", "s/skipped", "s/passes/typed"])
        .exits(0)
        .says("4 tests run: 4 passed")
        .never_says("leaky");
    let used = std::fs::read_to_string(sandbox.0.path("s/used")).unwrap();
    assert_eq!(used, format!("{}\n", used.lines().next().unwrap()).repeat(3));

    // A row that turns out to be skipped only when it runs must fail, since nextest would show a
    // pass.
    nextest(&["--run-ignored=only"]).exits(100).says("0 passed, 1 failed").says("needs kubelet");
}
