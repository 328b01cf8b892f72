//! Scratch projects, the command, and a cluster that tests share.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BIN: &str = env!("CARGO_BIN_EXE_seaworthy");

/// A scratch directory in which the command runs.
pub struct Project(tempfile::TempDir);

/// The exit code and the output of a command.
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// The JSON report of `Project::run`; null for other commands.
    pub report: Value,
}

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    /// Copies a file or a directory of the checkout.
    pub fn copying(self, from: &str, to: &str) -> Self {
        duct::cmd!("cp", "-R", in_checkout(from), self.path(to)).run().unwrap();
        self
    }

    /// Prepares the command so that it cannot reach any cluster of the developer's.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BIN);
        command.args(args).current_dir(self.0.path()).env("KUBECONFIG", self.path("no-kubeconfig"));
        for name in
            ["SEAWORTHY_PROVIDER", "SEAWORTHY_CLUSTER", "NEXTEST_RUN_ID", "NEXTEST_EXECUTION_MODE"]
        {
            command.env_remove(name);
        }
        command
    }

    pub fn seaworthy(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    /// `seaworthy run ARGS --json`, on a cluster of its own unless `args` name one.
    pub fn run(&self, args: &[&str]) -> Outcome {
        self.reported("run", args)
    }

    /// A command that takes `--json`, with its report.
    pub fn reported(&self, command: &str, args: &[&str]) -> Outcome {
        let outcome = self.seaworthy(&[&[command, "--json", "report.json"], args].concat());
        outcome.with_report(&self.path("report.json"))
    }

    /// Like `run`, on the shared cluster.
    pub fn run_shared(&self, args: &[&str]) -> Outcome {
        self.run(&[&["--cluster", &shared().name], args].concat())
    }
}

impl Outcome {
    /// Adds the JSON report that the command has written.
    pub fn with_report(self, file: &Path) -> Self {
        let report = std::fs::read(file).unwrap_or_else(|_| panic!("no report\n{self}"));
        Self { report: serde_json::from_slice(&report).unwrap(), ..self }
    }

    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            report: Value::Null,
        }
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "\n{self}");
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.to_string().contains(text), "no {text:?} in\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(
            !format!("{self}{}", self.report).contains(text),
            "{text:?} in\n{self}\n{}",
            self.report
        );
        self
    }

    pub fn cases(&self) -> &[Value] {
        self.report["cases"].as_array().unwrap()
    }

    /// The ids of the cases with this verdict, sorted.
    pub fn with_verdict(&self, verdict: &str) -> Vec<&str> {
        let mut ids: Vec<_> = self
            .cases()
            .iter()
            .filter(|case| case["verdict"] == verdict)
            .map(|case| case["id"].as_str().unwrap())
            .collect();
        ids.sort_unstable();
        ids
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.stderr, self.stdout)
    }
}

/// A kept `local` cluster. It goes when this value does, or when the test process ends in any way.
pub struct Kept {
    pub name: String,
    pub kubeconfig: PathBuf,
    remover: Child,
}

impl Kept {
    pub fn up() -> Self {
        Self::with(&[])
    }

    /// Starts a cluster whose API server gets these extra flags.
    pub fn with(flags: &[String]) -> Self {
        let project = Project::new();
        let unique =
            project.0.path().file_name().unwrap().to_string_lossy().to_lowercase().replace('.', "");
        let name = format!("test-{unique}");
        // A static is never dropped, so a shell takes the cluster down when its input closes.
        let remover = (Command::new("sh").args([
            "-c",
            r#"read -r _; exec "$0" down --name "$1""#,
            BIN,
            &name,
        ]))
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
        let mut up = project.command(&["up", "--name", &name]);
        up.args(flags.iter().map(|flag| format!("--api-server-flag={flag}")));
        let kubeconfig = Outcome::of(&mut up).exits(0).stdout.trim().into();
        Self { name, kubeconfig, remover }
    }

    /// Runs kubectl and returns its output. Spaces separate the arguments in `line`.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        kubectl(&self.kubeconfig, &line.split(' ').collect::<Vec<_>>()).read().unwrap()
    }

    #[track_caller]
    pub fn apply(&self, manifest: &str) {
        let apply = kubectl(&self.kubeconfig, &["apply", "--server-side", "-f", "-"]);
        apply.stdin_bytes(manifest).stdout_null().run().unwrap();
    }

    /// Waits until a user has a right, as in `create pods`. RBAC lags a moment behind its objects.
    #[track_caller]
    pub fn await_right(&self, user: &str, right: &str) {
        let line = format!("auth can-i --quiet --as {user} {right}");
        let ask = kubectl(&self.kubeconfig, &line.split(' ').collect::<Vec<_>>());
        assert!(eventually(|| ask.run().is_ok()), "{user} may not {right}");
    }

    /// Waits until discovery lists the resource of a new CRD, given as `PLURAL.GROUP`.
    #[track_caller]
    pub fn await_crd(&self, name: &str) {
        // `kubectl wait` fails on a CRD that has no conditions yet.
        let group = format!("--api-group={}", name.split_once('.').unwrap().1);
        let list = kubectl(&self.kubeconfig, &["api-resources", "--output=name", &group]);
        let is_listed = |names: String| names.lines().any(|line| line == name);
        assert!(eventually(|| list.read().is_ok_and(is_listed)), "{name} is not served");
    }

    /// Returns its kubeconfig as JSON, for a test to edit.
    pub fn config(&self) -> Value {
        serde_json::from_slice(&std::fs::read(&self.kubeconfig).unwrap()).unwrap()
    }

    /// The id and the command line of one of its servers.
    pub fn server(&self, program: &str) -> (u32, Vec<String>) {
        let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let mut servers = processes
            .filter(|it| it.join("cwd").read_link().ok().as_deref() == self.kubeconfig.parent())
            .filter_map(|it| {
                let line = std::fs::read_to_string(it.join("cmdline")).ok()?;
                let words = Vec::from_iter(line.split_terminator('\0').map(str::to_owned));
                Some((it.file_name()?.to_str()?.parse().ok()?, words))
            });
        servers.find(|(_, words)| words.first().is_some_and(|it| it.ends_with(program))).unwrap()
    }

    /// Makes a client, which is tied to the runtime of the calling test.
    pub async fn client(&self) -> kube::Client {
        client(&self.kubeconfig).await
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.remover.wait().unwrap();
    }
}

/// The cluster for tests that change nothing outside their own namespaces and names, and deploy no
/// system.
pub fn shared() -> &'static Kept {
    static SHARED: LazyLock<Kept> = LazyLock::new(Kept::up);
    &SHARED
}

pub async fn client(kubeconfig: &Path) -> kube::Client {
    let kubeconfig = kube::config::Kubeconfig::read_from(kubeconfig).unwrap();
    kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
        .await
        .unwrap()
        .try_into()
        .unwrap()
}

/// Returns the path of the kubectl that `run` steps get.
pub fn kubectl_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let project =
            Project::new().file("s/c.case.yaml", "steps: [{run: command -v kubectl >found}]");
        project.run_shared(&["s"]).exits(0);
        std::fs::read_to_string(project.path("s/found")).unwrap().trim().into()
    });
    &PATH
}

pub fn kubectl(kubeconfig: &Path, args: &[&str]) -> duct::Expression {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kubectl");
    duct::cmd(kubectl_path(), args).env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", cache)
}

/// Polls `holds`, and returns whether it came true within four minutes.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(240);
    while Instant::now() < deadline {
        if holds() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    false
}

/// Splits a text at each line `NAME:` that is not indented. Comments that are not are left out.
pub fn sections(text: &str) -> Vec<(&str, String)> {
    let mut sections = Vec::<(&str, String)>::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            Some(name) => sections.push((name, String::new())),
            None => sections.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    sections
}
