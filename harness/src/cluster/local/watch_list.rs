//! The API server's feature `WatchList`, which gives streaming lists.
//!
//! It needs an etcd that reports the progress of a watch in order. With an older one the feature
//! breaks streaming lists, and also every watch that names no revision to start from. So there it
//! is turned off, and the API proxy serves streaming lists in its place.

use std::path::Path;

use crate::support::error::{Doing, Error};
use crate::support::exec::Command;
use crate::support::minor_version::MinorVersion;

pub(super) const GATE: &str = "WatchList";
/// Saves a controller manager two refused requests for each kind, before it falls back to a list.
pub(super) const CLIENT_OFF: &str = "--feature-gates=WatchListClient=false";

/// Whether the API server will trust this etcd's reports of progress. It goes by the version alone.
pub(super) async fn works_with(etcd: &Path) -> Result<bool, Error> {
    let asking = Command::new(etcd, ["--version"]).full_env([]).output();
    let output = asking.await.doing(format_args!("start {}", etcd.display()))?;
    Ok(reports_progress(&numbers(&output.stdout)))
}

fn reports_progress(version: &[u32]) -> bool {
    match version {
        [3, 4, patch] => *patch >= 31,
        version => version >= &[3, 5, 13][..],
    }
}

/// Whether the feature would be on, were it not for etcd. `flags` are the user's.
pub(super) fn is_wanted(version: MinorVersion, flags: &[String]) -> bool {
    asked(flags).unwrap_or(matches!(version, (1, 32 | 34..)))
}

fn asked(flags: &[String]) -> Option<bool> {
    let gates = flags.iter().map(|flag| flag.trim_start_matches("--feature-gates="));
    let mut gates = gates.flat_map(|gates| gates.split(','));
    let value = gates.rfind(|gate| gate.starts_with("WatchList="))?.split_once('=')?.1;
    Some(value.starts_with(['t', 'T', '1']))
}

/// The first three numbers in a text.
fn numbers(text: &str) -> Vec<u32> {
    text.split(|char: char| !char.is_ascii_digit()).flat_map(str::parse).take(3).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_etcd_is_judged_as_the_api_server_judges_it() {
        for (version, works) in [
            ("3.4.16", false),
            ("3.4.31", true),
            ("3.5.12", false),
            ("3.5.13", true),
            ("3.6.0-rc.1", true),
            ("", false),
        ] {
            let printed = format!("etcd Version: {version}\n");
            assert_eq!(reports_progress(&numbers(&printed)), works, "{version}");
        }
    }

    #[test]
    fn the_last_of_the_users_gates_counts() {
        let asked = |flags: &str| asked(&Vec::from_iter(flags.split(' ').map(str::to_owned)));
        assert_eq!(asked("--feature-gates=WatchListClient=true --v=2"), None);
        assert_eq!(asked("--feature-gates A=false,WatchList=true"), Some(true));
        assert_eq!(
            asked("--feature-gates=WatchList=true --feature-gates=WatchList=false"),
            Some(false)
        );
    }
}
