//! What a command may print, and what becomes of the programs that it starts.

use std::fs;

use rustix::process::{Pid, Signal, test_kill_process};

use crate::sandbox::Background;
use crate::support::{Project, eventually, shared};

/// `sh daemon.sh NAME` writes its process id to the file NAME, and keeps running.
const DAEMON: &str = r#"echo $$ >"$1.new"; mv "$1.new" "$1"; exec sleep 600"#;

fn project() -> Project {
    Project::new().file("s/daemon.sh", DAEMON)
}

/// Whether the process whose id is in the file `name` exists, if only as a zombie.
fn is_there(project: &Project, name: &str) -> bool {
    let id = fs::read_to_string(project.path(name)).unwrap().trim().parse().unwrap();
    test_kill_process(Pid::from_raw(id).unwrap()).is_ok()
}

#[test]
fn nothing_outlives_its_step_and_no_step_ends_anothers_programs() {
    let left = "
rows:
  - {name: plain, start: ''}
  - {name: group, start: timeout 600}
  - {name: session, start: setsid}
  - {name: orphan, start: env -i setsid --fork timeout 600 setsid}
steps:
  - run: ${{ row.start }} sh daemon.sh ${{ row.name }} & until [ -e ${{ row.name }} ]; do sleep 0.02; done
  - run: if kill -0 $(cat ${{ row.name }}); then exit 1; fi
  - run: touch ${{ row.name }}.over
";
    let beside = "
steps:
  - run: |
      setsid --fork sh daemon.sh beside
      until [ -e beside ] && [ -e session.over ] && [ -e orphan.over ]; do sleep 0.02; done
      kill $(cat beside)
      # It is reaped while this step still runs.
      while kill -0 $(cat beside); do sleep 0.02; done
";
    let late = "
steps:
  - run: timeout 600 sh daemon.sh late; true
    timeout: 3s
";
    let project = (project().file("s/left.case.yaml", left))
        .file("s/beside.case.yaml", beside)
        .file("s/late.case.yaml", late);
    let outcome = project.run_shared(&["s"]);
    assert_eq!(outcome.with_verdict("failed"), ["s/late"], "{outcome}");
    assert_eq!(outcome.with_verdict("passed").len(), 5);
    assert!(!is_there(&project, "s/late"));
}

#[test]
fn a_killed_run_takes_its_commands_along() {
    let case =
        "{timeout: 5m, steps: [{run: 'setsid --fork sh daemon.sh a; timeout 600 sh daemon.sh b'}]}";
    let project = project().file("s/c.case.yaml", case);
    let command = project.command(&["run", "s", "--cluster", &shared().name]);
    let mut run = Background::start(command, project.path("output"));
    run.until(|_| project.path("s/a").exists() && project.path("s/b").exists());
    run.signal(Signal::KILL);
    assert!(eventually(|| !is_there(&project, "s/a") && !is_there(&project, "s/b")));
}

#[test]
fn output_is_bounded_and_a_case_never_gets_a_part_of_it() {
    let case = |step: &str| format!("timeout: 5m\nsteps:\n  - run: {step}");
    let whole = "seq 200000\n    as: all\n  - run: test ${{ size(all.stdout) }} = 1288895";
    let project = Project::new()
        .file("s/whole.case.yaml", case(whole))
        .file("s/unread.case.yaml", case("head -c 70000000 /dev/zero"))
        .file("s/kept.case.yaml", case("head -c 70000000 /dev/zero\n    as: all"))
        .file(
            "s/loud.case.yaml",
            case("head -c 70000000 /dev/zero; printf '\\nlast %s' words; exit 1"),
        )
        .file("s/long.case.yaml", case("head -c 100000 /dev/zero | tr '\\0' x; exit 1"));
    let outcome = project.run_shared(&["s"]);
    assert_eq!(outcome.with_verdict("passed"), ["s/unread", "s/whole"]);
    assert_eq!(outcome.with_verdict("inconclusive"), ["s/kept"]);
    assert!(outcome.report.to_string().len() < 50_000);
    outcome.says("more than the limit of 64 MiB").says("last words").says("too long to show");
}

#[test]
fn what_a_kuttl_command_leaves_may_print_until_its_test_ends() {
    let step = "
apiVersion: kuttl.dev/v1beta1
kind: TestStep
commands:
  - {command: setsid --fork sh ../daemon.sh background, background: true}
  - script: setsid --fork sh -c 'until [ -e go ]; do sleep 0.02; done; seq 200000 && exec sh ../daemon.sh left'
  - script: head -c 70000000 /dev/zero; touch go
  - script: until [ -e left ] && [ -e background ]; do sleep 0.02; done; kill -0 $(cat left) && kill -0 $(cat background)
";
    let project = project().file("s/t/00-start.yaml", step);
    project.run_shared(&["s"]).exits(0);
    assert!(!is_there(&project, "s/t/left") && !is_there(&project, "s/t/background"));
}
