//! A project with state and temporary directories of its own, so that what it leaves can be seen.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::{Outcome, Project, eventually};

/// A case that makes the file `started`, and passes once there is a file `go`.
pub const GATED: &str = "
timeout: 5m
steps:
  - run: echo $KUBECONFIG > started.new; mv started.new started; until [ -e go ]; do sleep 0.05; done
";

pub struct Sandbox(pub Project);

/// A command in a process group of its own, as a shell would start it. Dropping this kills it.
pub struct Background {
    child: Child,
    output: PathBuf,
}

impl Sandbox {
    pub fn new(project: Project) -> Self {
        fs::create_dir(project.path("tmp")).unwrap();
        Self(project)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.0.command(args);
        command.env("TMPDIR", self.0.path("tmp")).env_remove("SEAWORTHY_STATE_DIR");
        command
    }

    pub fn seaworthy(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    /// Runs the command with the programs in `bin/` in place of the real ones. Spaces separate
    /// the arguments in `line`.
    pub fn with_own_programs(&self, line: &str) -> Outcome {
        let bin = self.0.path("bin");
        let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        let mut command = self.command(&line.split(' ').collect::<Vec<_>>());
        Outcome::of(command.env("PATH", path).env("SEAWORTHY_BINARIES", bin))
    }

    /// The id of the one supervisor.
    pub fn supervisor(&self) -> Pid {
        let states =
            self.files().into_iter().filter_map(|dir| fs::read(dir.join("state.json")).ok());
        let [state] = &states.collect::<Vec<_>>()[..] else { panic!("not one cluster") };
        let state: serde_json::Value = serde_json::from_slice(state).unwrap();
        Pid::from_raw(state["supervisor"].as_i64().unwrap().try_into().unwrap()).unwrap()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.0.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// Lists the processes that run in this directory or have its `TMPDIR`, with their command
    /// lines.
    pub fn processes(&self) -> Vec<(Pid, String)> {
        let root = self.0.path("");
        let mark = format!("TMPDIR={}", self.0.path("tmp").display());
        let text =
            |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', " "));
        let ours = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let inside = fs::read_link(entry.path().join("cwd")).ok()?.starts_with(&root);
            let ours = inside || text(entry.path().join("environ")).ok()?.contains(&mark);
            ours.then_some((pid, text(entry.path().join("cmdline")).ok()?))
        });
        ours.collect()
    }

    pub fn kill(&self, program: &str) {
        let processes = self.processes();
        let found =
            processes.iter().find(|(_, line)| line.split(' ').next().unwrap().ends_with(program));
        kill_process(found.unwrap().0, Signal::KILL).unwrap();
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        assert_eq!((self.processes(), self.files()), (vec![], vec![]));
    }

    #[track_caller]
    pub fn await_empty(&self) {
        eventually(|| self.processes().is_empty() && self.files().is_empty());
        self.assert_empty();
    }
}

/// A test that fails must not leave a kept cluster behind.
impl Drop for Sandbox {
    fn drop(&mut self) {
        for (pid, _) in self.processes() {
            _ = kill_process(pid, Signal::KILL);
        }
    }
}

impl Background {
    pub fn start(mut command: Command, output: PathBuf) -> Self {
        let file = File::create(&output).unwrap();
        command.process_group(0).stdout(file.try_clone().unwrap()).stderr(file);
        Self { child: command.spawn().unwrap(), output }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    /// Waits for something that must happen while the command runs.
    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Self) -> bool) {
        eventually(|| holds(self) || self.child.try_wait().unwrap().is_some());
        assert!(holds(self), "{}", self.output());
    }

    pub fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Outcome {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "{}", self.output());
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Outcome { code, stdout: self.output(), stderr: String::new(), report: Default::default() }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
