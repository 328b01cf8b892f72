//! A launcher takes the place of a tool on a command's `PATH`. It downloads the tool when a script
//! first starts it, and then becomes the tool.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use super::{Sources, Tool};
use crate::support::error::{Doing, Error};
use crate::support::exec::shell_line;
use crate::support::progress::Progress;

/// The first argument of a launcher. The tool's name and its arguments follow.
pub(crate) const MARKER: &str = "--seaworthy-launcher";

/// Names the directory in which a launcher keeps a file for as long as its tool has not started.
/// A script can ignore a status, so the status cannot carry this news.
pub(crate) const NOTES: &str = "SEAWORTHY_LAUNCHER_NOTES";

/// The status that a shell gives a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// Writes the launcher of `tool` into `dir`.
pub(crate) fn write(tool: Tool, dir: &Path) -> io::Result<()> {
    let line =
        shell_line([env::current_exe()?.into_os_string(), MARKER.into(), tool.name().into()]);
    let file = dir.join(tool.name());
    fs::write(&file, format!("#!/bin/sh\nexec {line} \"$@\"\n"))?;
    fs::set_permissions(file, fs::Permissions::from_mode(0o700))
}

/// Returns the reason why a launcher with these `notes` did not start its tool, if one did not.
pub(crate) fn failure(notes: &Path) -> Option<String> {
    fs::read_dir(notes).ok()?.find_map(|note| fs::read_to_string(note.ok()?.path()).ok())
}

/// The entry point of a launcher's process.
pub(crate) fn main(mut args: impl Iterator<Item = OsString>) -> ! {
    let name = args.next().unwrap_or_default();
    if let Some(tool) = Tool::FOR_COMMANDS.into_iter().find(|tool| name == tool.name()) {
        let note = env::var_os(NOTES).map(|dir| Path::new(&dir).join(process::id().to_string()));
        let Err(error) = launch(tool, args, note.as_deref());
        let message = format!("a command started {}, which is missing: {error}", tool.name());
        eprintln!("{message}");
        _ = note.map(|note| fs::write(note, message));
    }
    process::exit(NOT_FOUND)
}

fn launch(
    tool: Tool,
    args: impl Iterator<Item = OsString>,
    note: Option<&Path>,
) -> Result<Infallible, Error> {
    if let Some(note) = note {
        let text = format!(
            "a command ended while {} was being downloaded; run `seaworthy fetch` first",
            tool.name()
        );
        (note.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(note, text))
            .doing("note a download")?;
    }
    let program = download(tool)?;
    note.map_or(Ok(()), fs::remove_file).doing("note a download")?;
    Err(process::Command::new(program).args(args).exec()).doing("start it")
}

/// Uses the cache alone, because a search of `PATH` would find the launcher.
fn download(tool: Tool) -> Result<PathBuf, Error> {
    let sources = Sources::from_env(None)?;
    let (packages, progress) = ([tool.package()], Progress::hidden());
    Ok(futures::executor::block_on(sources.cached(&packages, &progress))?.remove(0))
}
