//! The shared libraries that programs of this machine need.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Command, ExecError};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Libraries {
    /// All the files, the loader among them. A static program or a script has none.
    pub files: BTreeSet<PathBuf>,
    pub loader: Option<PathBuf>,
}

pub(crate) async fn of(
    programs: impl IntoIterator<Item = &PathBuf>,
) -> Result<Libraries, ExecError> {
    // ldd fails for a static program, and still lists what the others need.
    Ok(parse(&Command::new("ldd", programs).output().await?.stdout))
}

fn parse(listing: &str) -> Libraries {
    let entries = || listing.lines().filter_map(|line| Some(line.rsplit_once(" (0x")?.0.trim()));
    let paths = |entry: &str| -> Vec<_> {
        entry.split(" => ").filter(|name| name.starts_with('/')).map(PathBuf::from).collect()
    };
    Libraries {
        files: entries().flat_map(paths).collect(),
        // Only the loader is asked for by its path.
        loader: entries().find(|entry| entry.starts_with('/')).and_then(|it| paths(it).pop()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_the_files_that_ldd_resolved() {
        let listing = "/bin/sh:\n\tlinux-vdso.so.1 (0x7f1)\n\tlibc.so.6 => /my libs/libc.so.6 (0x7f2)\n\
                       \t/lib64/ld.so => /usr/lib64/ld.so (0x7f3)\n";
        let expected = ["/lib64/ld.so", "/my libs/libc.so.6", "/usr/lib64/ld.so"];
        let found = parse(listing);
        assert_eq!(found.files, expected.map(PathBuf::from).into());
        assert_eq!(found.loader, Some("/usr/lib64/ld.so".into()));
    }
}
