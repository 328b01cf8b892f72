//! What this machine has of what a run needs, and how to get the rest. Nothing is downloaded.

use std::fmt;
use std::path::Path;

use crate::cluster::binaries;
use crate::cluster::binaries::{Availability, Tool};
use crate::cluster::ports::Claim;
use crate::support::error::{Error, Exit};
use crate::support::exec::Command;
use crate::system::containers::runtime;
use crate::system::containers::sandbox::ADVICE;

/// What [`doctor`] found. Its `Display` has an entry for each need.
#[derive(Debug)]
pub struct Checkup(Vec<Finding>);

#[derive(Debug)]
struct Finding {
    need: &'static str,
    /// Whether the provider `local` cannot start without it.
    essential: bool,
    /// What is there, or what is wrong and how to mend it.
    state: Result<String, String>,
}

/// Examines the machine. `kubernetes` is the minor version that runs will ask for, if any.
pub async fn doctor(kubernetes: Option<&str>) -> Result<Checkup, Error> {
    let essential = |need, state| Finding { need, essential: true, state };
    let optional = |need, state| Finding { need, essential: false, state };
    let mut findings = vec![
        essential(
            "control plane",
            programs(binaries::availability(None, kubernetes)?, &["--version"]).await,
        ),
        essential("loopback", loopback()),
        essential("temporary files", temporary_files()),
    ];
    for (need, tool, args) in [
        ("kubectl", Tool::Kubectl, &["version", "--client"][..]),
        ("helm", Tool::Helm, &["version", "--short"]),
        ("kustomize", Tool::Kustomize, &["version"]),
        ("kind", Tool::Kind, &["version"]),
    ] {
        findings
            .push(optional(need, programs(binaries::availability(Some(tool), None)?, args).await));
    }
    findings.push(optional("pods", pods(binaries::bubblewrap_availability()?).await));
    findings.push(optional("POD_IP", own_addresses()));
    let docker = Command::new("docker", ["--version"]).run().await;
    findings.push(optional(
        "docker",
        docker
            .map(|version| first_line(&version))
            .map_err(|_| "not on PATH; only `--provider kind` needs it".to_owned()),
    ));
    findings.push(optional(
        "/dev/fuse",
        match Path::new("/dev/fuse").exists() {
            true => Ok("present".to_owned()),
            false => Err(
                "absent; cases that need `fuse-device` are skipped (on Linux, try `modprobe fuse`)"
                    .to_owned(),
            ),
        },
    ));
    Ok(Checkup(findings))
}

impl Checkup {
    /// [`Exit::NoJudgement`] if the provider `local` cannot start here.
    pub fn exit(&self) -> Exit {
        match self.0.iter().any(|finding| finding.essential && finding.state.is_err()) {
            true => Exit::NoJudgement,
            false => Exit::Passed,
        }
    }
}

impl fmt::Display for Checkup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { need, essential, state } in &self.0 {
            let (mark, text) = match state {
                Ok(text) => ("ok", text),
                Err(text) if *essential => ("broken", text),
                Err(text) => ("lacking", text),
            };
            writeln!(f, "{mark:8} {need:16} {}", text.replace('\n', &format!("\n{:26}", "")))?;
        }
        Ok(())
    }
}

/// Runs each program, since one for another platform or libc is found all the same.
async fn programs(availability: Availability, version_args: &[&str]) -> Result<String, String> {
    match availability {
        Availability::Present(paths) => {
            let mut found = String::new();
            for path in paths {
                let version = Command::new(&path, version_args)
                    .run()
                    .await
                    .map_err(|error| error.to_string())?;
                found = format!(
                    "{}, in {}",
                    first_line(&version),
                    path.parent().unwrap_or(&path).display()
                );
            }
            Ok(found)
        }
        Availability::Downloadable => {
            Ok("will be downloaded when first needed; `seaworthy fetch` does so now".to_owned())
        }
        Availability::Lacking(why) => Err(why),
    }
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().to_owned()
}

/// Runs a container, as a system with `images` would on `local`.
async fn pods(bubblewrap: Availability) -> Result<String, String> {
    match bubblewrap {
        Availability::Present(paths) => match runtime::check(&paths[0]).await {
            Ok(()) => Ok(format!("containers run, with {}", paths[0].display())),
            Err(error) => Err(error.to_string().replace('\n', "; ")),
        },
        // util-linux can make the namespace that a machine is most likely to forbid.
        Availability::Downloadable => {
            match Command::new("unshare", ["--map-root-user", "--net", "true"]).run().await {
                Ok(_) => {
                    Ok("user namespaces are allowed; `seaworthy fetch` gets bubblewrap".into())
                }
                Err(error) => Err(format!("{error}; {ADVICE}").replace('\n', " ")),
            }
        }
        Availability::Lacking(why) => Err(why),
    }
}

fn loopback() -> Result<String, String> {
    match Claim::port() {
        Ok(claim) => Ok(claim.address.ip().to_string()),
        Err(error) => Err(format!("cannot listen on 127.0.0.1: {error}")),
    }
}

fn own_addresses() -> Result<String, String> {
    match Claim::address() {
        Ok(_) => Ok("a host process can have a loopback address of its own".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

fn temporary_files() -> Result<String, String> {
    let directory = std::env::temp_dir();
    match tempfile::tempfile() {
        Ok(_) => Ok(directory.display().to_string()),
        Err(error) => Err(format!("cannot write in {}: {error}; set TMPDIR", directory.display())),
    }
}
