//! Commands behave the same when nothing reads their output, as with `| head -1`.

use crate::cases::project;
use crate::support::{Project, shared};

/// Runs the command with its output closed, and returns the exit code. A panic gives 101.
fn unread(project: &Project, args: &[&str]) -> Option<i32> {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command(args);
    command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code()
}

#[test]
fn every_command_ends_as_it_would_have_and_a_run_cleans_up() {
    let cluster = shared();
    let kubeconfig = cluster.kubeconfig.to_str().unwrap();
    let project = project(
        "steps:
  - create: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: unread}, value: 1}
  - run: 'false'",
    );
    let commands: [(&[&str], i32); 16] = [
        (&["-vv", "run", "s", "--cluster", &cluster.name, "--json=r.json"], 1),
        (&["run", "nowhere"], 2),
        (&["list", "s"], 0),
        (&["list", "nowhere"], 2),
        (&["check", "s"], 0),
        (&["certify", "s", "--plan"], 0),
        (&["verify", "r.json"], 2),
        (&["compare", "r.json", "r.json"], 0),
        (&["merge", "r.json"], 2),
        (&["job", "--image=i"], 0),
        (&["schema", "report"], 0),
        (&["completions", "bash"], 0),
        (&["--help"], 0),
        (&["up", "--name", &cluster.name], 0),
        (&["down", "--name", "never-kept"], 0),
        (&["clean", "norun", "--kubeconfig", kubeconfig], 0),
    ];
    for (args, code) in commands {
        assert_eq!(unread(&project, args), Some(code), "{args:?}");
    }
    assert_eq!(cluster.kubectl("get priorityclass unread --ignore-not-found"), "");
}
