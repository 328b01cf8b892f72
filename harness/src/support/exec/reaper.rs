//! Runs a user's program under a reaper: a second process of this executable, which adopts the
//! program's orphans and kills them all at the end.
//!
//! A program can leave its process group and its session, but it always stays a descendant of a
//! subreaper. Each program has its own reaper, so that the end of one step does not touch the
//! programs of another.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};

use super::{Command, Tree, tree};
use crate::support::child::Group;
use crate::support::json_lines;
use crate::support::json_lines::{Incoming, Outgoing};

/// The one argument of a reaper. The command goes through its socket, so that `pgrep -f` finds
/// only the program.
pub(crate) const MARKER: &str = "--seaworthy-reaper";

/// The reaper's first message, which holds the program's process id or the reason why it did not
/// start. The second message is the program's wait status.
type Started = Result<i32, String>;

/// A running program. Dropping this kills the program and all that it started. If our own process
/// dies, the reaper does the same soon after.
pub(crate) struct Reaper {
    tree: Tree,
    /// The reaper exits when this connection closes, so this field must be dropped before the next.
    connection: Connection,
    _process: Awaited,
}

struct Awaited(duct::Handle);

impl Drop for Awaited {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

impl Reaper {
    /// Starts the program, and returns once it is running.
    pub async fn start(command: &Command, stdout: OwnedFd, stderr: OwnedFd) -> io::Result<Self> {
        // On Linux this name still leads to our code after a rebuild has replaced the file.
        let binary = match cfg!(target_os = "linux") {
            true => "/proc/self/exe".into(),
            false => std::env::current_exe()?,
        };
        let (ours, theirs) = UnixStream::pair()?;
        let connection = connect(ours)?;
        let handle = duct::cmd!(binary, MARKER)
            .before_spawn(|reaper| {
                // A group of its own keeps the reaper from the terminal's signals, and from a test
                // runner that kills our group.
                reaper.arg0("seaworthy-reaper").process_group(0);
                Ok(())
            })
            .stdin_file(theirs)
            .stdout_file(stdout)
            .stderr_file(stderr)
            .unchecked()
            .start()?;
        let tree = Tree { root: handle.pids()[0].cast_signed(), program: 0 };
        let mut reaper = Self { tree, connection, _process: Awaited(handle) };
        reaper.connection.outgoing.send(command).await.map_err(lost)?;
        let started: Started = reaper.connection.incoming.receive().await.map_err(lost)?;
        reaper.tree.program = started.map_err(io::Error::other)?;
        Ok(reaper)
    }

    pub fn tree(&self) -> Tree {
        self.tree
    }

    /// Waits for the end of the program itself. Cancel-safe.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.connection.incoming.receive().await.map(ExitStatus::from_raw).map_err(lost)
    }
}

fn lost(error: io::Error) -> io::Error {
    io::Error::other(format!("the process that watched over it has gone: {error}"))
}

struct Connection {
    incoming: Incoming,
    outgoing: Outgoing,
}

fn connect(stream: UnixStream) -> io::Result<Connection> {
    stream.set_nonblocking(true)?;
    let (incoming, outgoing) = json_lines::split(tokio::net::UnixStream::from_std(stream)?);
    Ok(Connection { incoming, outgoing })
}

/// The entry point of the reaper's process. Its standard input is the socket to its parent.
pub(crate) fn main() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let outcome = runtime.block_on(run_program());
    kill_descendants();
    outcome
}

async fn run_program() -> io::Result<()> {
    let mut peer = connect(io::stdin().as_fd().try_clone_to_owned()?.into())?;
    let parent = process::getppid();
    let (mut exits, mut interrupt) =
        (signal(SignalKind::child())?, signal(SignalKind::interrupt())?);
    let (mut terminate, mut hangup) =
        (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let command: Command = peer.incoming.receive().await?;
    // A process group still ends the program if the reaper is killed, or on a platform without
    // subreapers.
    let started = Group::new().and_then(|group| Ok((group.start(&command.expression())?, group)));
    let (handle, group) = match started {
        Ok(started) => started,
        Err(error) => return peer.outgoing.send(&Started::Err(error.to_string())).await,
    };
    let program = handle.pids()[0].cast_signed();
    peer.outgoing.send(&Started::Ok(program)).await?;
    loop {
        tokio::select! {
            _ = exits.recv() => while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
                group.reaped(child);
                if child.as_raw_pid() == program {
                    peer.outgoing.send(&status.as_raw()).await?;
                }
            },
            // A script that sends SIGINT to its parent means to interrupt the run, so we pass it
            // on.
            _ = interrupt.recv() => drop(parent.map(|it| process::kill_process(it, Signal::INT))),
            _ = terminate.recv() => return Ok(()),
            _ = hangup.recv() => return Ok(()),
            () = peer.incoming.closed() => return Ok(()),
        }
    }
}

/// Kills our children until there are none, since the children of each that dies become ours. We
/// signal only direct children, because only their ids cannot be reused before we reap them.
fn kill_descendants() {
    let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while process::waitid(WaitId::All, look).is_ok() {
        let killed: Vec<Pid> = (tree::ids("/proc").filter_map(Pid::from_raw))
            .filter(|id| process::waitid(WaitId::Pid(*id), look).is_ok())
            .filter(|id| process::kill_process(*id, Signal::KILL).is_ok())
            .collect();
        // The remaining children run as another user, so we cannot kill them.
        if killed.is_empty() {
            return;
        }
        for child in killed {
            _ = process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}
