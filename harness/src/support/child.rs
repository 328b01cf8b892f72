//! Programs that cannot outlive the process that started them.

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use tokio::sync::watch;

/// A shell script that leads a process group, and kills the group when its input ends. The
/// kernel ends that input even if we are killed. Unlike a parent-death signal, this also reaches
/// grandchildren.
const WATCHDOG: &str = "trap '' HUP INT TERM; read _; kill -s KILL 0";

/// A process group that dies when this is dropped, or when we do.
pub(crate) struct Group {
    id: Pid,
    watchdog: duct::Handle,
    killed: AtomicBool,
    _lifeline: PipeWriter,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        let (input, lifeline) = io::pipe()?;
        let watchdog = duct::cmd!("/bin/sh", "-c", WATCHDOG).dir("/");
        let watchdog = start_in(0, &watchdog.stdin_file(input).stdout_null().stderr_null())?;
        let id = Pid::from_raw(watchdog.pids()[0].cast_signed());
        Ok(Self {
            id: id.expect("a started process has an id"),
            watchdog,
            killed: false.into(),
            _lifeline: lifeline,
        })
    }

    /// Starts `command` in the group. A non-zero exit status is not treated as an error.
    pub fn start(&self, command: &duct::Expression) -> io::Result<duct::Handle> {
        start_in(self.id.as_raw_pid(), command)
    }

    /// Notes that a child was reaped. If it was the watchdog, the kernel may reuse the group's id,
    /// so the group is never signalled again.
    pub fn reaped(&self, child: Pid) {
        self.killed.fetch_or(child == self.id, Ordering::Relaxed);
    }

    pub fn kill(&self) {
        // The id cannot be reused before the watchdog is reaped, and we kill before we reap.
        if !self.killed.swap(true, Ordering::Relaxed) {
            _ = kill_process_group(self.id, Signal::KILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        _ = self.watchdog.wait();
    }
}

fn start_in(group: i32, command: &duct::Expression) -> io::Result<duct::Handle> {
    let join = move |command: &mut std::process::Command| {
        command.process_group(group);
        Ok(())
    };
    command.before_spawn(join).unchecked().start()
}

/// A server of the control plane. Dropping this kills the program and whatever it started.
pub(crate) struct Child {
    group: Group,
    program: Arc<duct::Handle>,
    exit: watch::Receiver<Option<ExitStatus>>,
}

impl Child {
    /// Starts `command`, with both of its outputs going to `log`.
    pub fn start(command: &duct::Expression, log: OwnedFd) -> io::Result<Self> {
        let group = Group::new()?;
        let program =
            Arc::new(group.start(&command.stdin_null().stderr_to_stdout().stdout_file(log))?);
        let (report, exit) = watch::channel(None);
        let awaited = Arc::clone(&program);
        std::thread::spawn(move || {
            report.send_replace(awaited.wait().ok().map(|output| output.status));
        });
        Ok(Self { group, program, exit })
    }

    /// Resolves when the program has ended, with how it did.
    pub async fn exited(&self) -> String {
        let mut exit = self.exit.clone();
        let status = exit.wait_for(Option::is_some).await.ok().and_then(|status| *status);
        status.map_or_else(|| "unknown status".to_owned(), |status| status.to_string())
    }

    /// Sends the signal without waiting, so that several programs can die side by side.
    pub fn kill(&self) {
        self.group.kill();
        // The program may have left the group.
        _ = self.program.kill();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        _ = self.program.wait();
        _ = self.group.watchdog.wait();
        // If the program was a wrapper script, the supervisor has adopted its children, so this
        // waits for them too.
        while let Ok(_) | Err(Errno::INTR) = waitpgid(self.group.id, WaitOptions::empty()) {}
    }
}
