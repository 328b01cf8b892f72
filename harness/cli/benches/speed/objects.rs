//! Invariants over many objects: how their cost grows, and how soon Ctrl-C is answered.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BIN, Kept, Outcome, Project};
use crate::{print, timed};

const SELECTOR: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {labels: {g: x}}}";

/// Creates `count` objects under an invariant, then takes the `last` step.
fn project(test: &str, count: usize, last: &str) -> Project {
    let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'c${{ item }}', labels: {g: x}}, data: {i: 'v${{ item }}'}}";
    let case = format!(
        "timeout: 10m\ninvariants: [{{always: {SELECTOR}, where: '{test}'}}]\nsteps: [{{create: {object}, each: {count}}}, {last}]"
    );
    Project::new().file("s/c.case.yaml", case)
}

/// The CPU time of the `run` process, without the supervisor and the control plane.
fn cpu(cluster: &Kept, project: &Project) -> Duration {
    let script = r#"TIMEFORMAT='%U %S'; time "$0" run s --cluster "$1" >/dev/null 2>&1"#;
    let mut shell = Command::new("bash");
    let outcome =
        Outcome::of(shell.args(["-c", script, BIN, &cluster.name]).current_dir(project.path("")));
    let seconds = outcome.exits(0).stderr.split_whitespace().map(|it| it.parse::<f64>().unwrap());
    Duration::from_secs_f64(seconds.sum())
}

pub fn growth() {
    let cluster = Kept::up();
    let pairs = "objects.filter(o, o.data.i == object.data.i).size() == 1";
    for (name, test, count) in [
        ("`object` and `size(objects)`", "has(object.data) && size(objects) <= 9999", 1000),
        ("a sum over `objects`", "sum(objects.map(o, size(o.data.i))) < 99999", 1000),
        ("each pair of objects", pairs, 200),
    ] {
        let measure = |count| cpu(&cluster, &project(test, count, &format!("delete: {SELECTOR}")));
        let (work, baseline) =
            (format!("CPU for {count} objects, {name}"), format!("{} objects", count / 4));
        print(&work, measure(count), &baseline, measure(count / 4));
    }

    // The signal is sent once the objects exist, while the slowest kind of invariant still has many
    // revisions to judge.
    let nested = "objects.all(a, objects.exists_one(b, a.data.i == b.data.i))";
    let interrupt = |test| {
        let project = project(test, 300, "run: touch made; sleep 600");
        let mut command = project.command(&["run", "s", "--cluster", &cluster.name]);
        let mut run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        while !project.path("s/made").exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        let mut verdicts = BufReader::new(run.stdout.take().unwrap()).lines();
        kill_process(Pid::from_child(&run), Signal::INT).unwrap();
        let took = timed(|| drop(verdicts.next()));
        run.wait().unwrap();
        took
    };
    print(
        "Ctrl-C until the verdict, under a slow invariant",
        interrupt(nested),
        "a quick one",
        interrupt("has(object.data)"),
    );
}
