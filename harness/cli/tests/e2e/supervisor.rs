//! Nothing outlives a run unless it is kept, however the run ends.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::{Signal, kill_process};

use crate::sandbox::{Background, GATED, Sandbox};
use crate::support::{BIN, Outcome, Project, eventually};

/// The process has a child, which must be ended with it.
const SYSTEM: &str = "
name: idle
processes:
  - {name: idle, command: [sh, -c, 'sleep 1000 & wait']}
";

fn project() -> Project {
    Project::new().file("system.yaml", SYSTEM).file("gated.case.yaml", GATED)
}

fn sandbox() -> Sandbox {
    Sandbox::new(project())
}

/// A run that is in the middle of its case.
fn running(sandbox: &Sandbox) -> Background {
    let command = sandbox.command(&["run", "gated.case.yaml", "--system", "system.yaml"]);
    let mut run = Background::start(command, sandbox.0.path("output"));
    run.until(|_| sandbox.0.path("started").exists());
    for program in ["etcd", "kube-apiserver", "sleep 1000"] {
        run.until(|_| sandbox.processes().iter().any(|(_, line)| line.contains(program)));
    }
    run
}

#[test]
#[ignore = "slow: starts and stops clusters"]
fn a_run_that_passes_has_torn_down_when_it_returns() {
    let sandbox = sandbox();
    let run = running(&sandbox);
    let kubeconfig = fs::read_to_string(sandbox.0.path("started")).unwrap();
    let directory = std::path::Path::new(kubeconfig.trim()).parent().unwrap();
    assert_eq!(fs::metadata(directory).unwrap().permissions().mode() & 0o777, 0o700);
    fs::write(sandbox.0.path("go"), "").unwrap();
    run.finish().exits(0);
    sandbox.assert_empty();
}

#[test]
fn a_failed_boot_quotes_the_log_and_leaves_nothing() {
    let sandbox = sandbox();
    for command in [&["run", "gated.case.yaml"][..], &["up", "--name", "broken"]] {
        let outcome =
            sandbox.seaworthy(&[command, &["--api-server-flag", "--no-such-flag"]].concat());
        outcome.exits(3).says("kube-apiserver stopped").says("unknown flag: --no-such-flag");
        sandbox.assert_empty();
    }
}

#[test]
#[ignore = "slow: starts and stops clusters"]
fn ctrl_c_leaves_nothing() {
    let sandbox = sandbox();
    let run = running(&sandbox);
    run.signal(Signal::INT);
    run.finish().exits(3);
    sandbox.assert_empty();
}

#[test]
#[ignore = "slow: starts and stops clusters"]
fn a_killed_run_leaves_nothing() {
    let sandbox = sandbox();
    running(&sandbox).signal(Signal::KILL);
    sandbox.await_empty();
}

#[test]
fn a_command_stopped_during_the_boot_leaves_nothing() {
    let sandbox = sandbox();
    for (command, signal) in
        [(&["up", "--name", "early"][..], Signal::KILL), (&["run", "gated.case.yaml"], Signal::INT)]
    {
        let mut run = Background::start(sandbox.command(command), sandbox.0.path("output"));
        run.until(|_| sandbox.processes().iter().any(|(_, line)| line.contains("--data-dir")));
        run.signal(signal);
        run.finish();
        sandbox.await_empty();
    }
}

#[test]
#[ignore = "slow: starts and stops clusters"]
fn a_killed_supervisor_takes_its_children_and_ends_the_run() {
    let sandbox = sandbox();
    let run = running(&sandbox);
    kill_process(sandbox.supervisor(), Signal::KILL).unwrap();
    run.finish().exits(3).says("supervisor has gone");
    sandbox.await_empty();
}

#[test]
#[ignore = "slow: boots a cluster more than once"]
fn a_kept_cluster_that_has_died_is_refused_and_then_rebuilt() {
    let sandbox = Sandbox::new(project().file("go", ""));
    let run = || sandbox.seaworthy(&["run", "gated.case.yaml", "--cluster", "dev"]);
    let up = || sandbox.seaworthy(&["up", "--name", "dev"]);
    run().exits(2).says("no cluster is kept as `dev`");

    let kubeconfig = up().exits(0).stdout.clone();
    assert!(std::path::Path::new(kubeconfig.trim_end_matches('\n')).is_file(), "{kubeconfig:?}");
    let first = sandbox.supervisor();
    assert_eq!(up().exits(0).stdout, kubeconfig);
    assert_eq!(sandbox.supervisor(), first);
    let other = sandbox.seaworthy(&["up", "--name", "dev", "--api-server-flag", "--v=2"]);
    other.exits(2).says("made with another --api-server-flag");

    kill_process(first, Signal::KILL).unwrap();
    assert!(eventually(|| sandbox.processes().is_empty()), "{:?}", sandbox.processes());
    run().exits(3).says("cluster `dev` no longer works");

    up().exits(0);
    run().exits(0);
    sandbox.kill("kube-apiserver");
    assert!(eventually(|| sandbox.processes().is_empty()), "{:?}", sandbox.processes());
    run().exits(3).says("cluster `dev` no longer works").says("kube-apiserver stopped");

    sandbox.seaworthy(&["down", "--name", "dev"]).exits(0);
    sandbox.assert_empty();
    sandbox.seaworthy(&["down", "--name", "dev"]).exits(0).says("no cluster is kept");
}

#[test]
#[ignore = "slow: starts and stops clusters"]
fn keep_leaves_the_cluster_and_the_system_until_down() {
    let sandbox = Sandbox::new(project().file("go", ""));
    let args = ["run", "gated.case.yaml", "--system", "system.yaml", "--cluster", "dev", "--keep"];
    sandbox.seaworthy(&args).exits(0).says("deploying idle");
    sandbox.seaworthy(&args).exits(0).never_says("deploying").never_says("booting");

    let state = sandbox.files()[0].join("state.json");
    let text = fs::read_to_string(&state).unwrap();
    fs::write(&state, text.replace("\"version\": 1", "\"version\": 0")).unwrap();
    sandbox.seaworthy(&args).exits(3).says("another version of seaworthy");

    sandbox.seaworthy(&["down", "--name", "dev"]).exits(0);
    assert_eq!(sandbox.files(), [] as [std::path::PathBuf; 0]);
    sandbox.await_empty();
}

#[test]
#[ignore = "slow: starts and stops clusters"]
fn the_tests_of_one_nextest_run_share_a_cluster_that_goes_afterwards() {
    let case = "steps: [{run: 'echo $KUBECONFIG >> used'}]";
    let sandbox = Sandbox::new(project().file("note.case.yaml", case));
    // The shell imitates nextest: two tests at once, and a third when no lease is left.
    let script = r#"b=$0; set -- run note.case.yaml --system system.yaml
        "$b" "$@" & "$b" "$@" && wait $! && "$b" "$@" && true"#;
    let mut nextest = Command::new("sh");
    nextest.args(["-c", script, BIN]).current_dir(sandbox.0.path(""));
    for (name, value) in sandbox.command(&[]).get_envs() {
        match value {
            Some(value) => nextest.env(name, value),
            None => nextest.env_remove(name),
        };
    }
    let outcome = Outcome::of(nextest.env("NEXTEST_RUN_ID", "one"));
    let output = outcome.exits(0).to_string();
    assert_eq!(output.matches("booting").count(), 1, "{output}");
    let used = fs::read_to_string(sandbox.0.path("used")).unwrap();
    assert_eq!(used, used.lines().next().map(|first| format!("{first}\n")).unwrap().repeat(3));
    sandbox.await_empty();
}
