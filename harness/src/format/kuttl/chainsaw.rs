//! Chainsaw's folders hold numbered files too. Read as KUTTL's, they would lose their scripts.

use std::path::Path;

use walkdir::WalkDir;

use super::document;
use crate::support::error::{InputError, Position};
use crate::yaml;
use crate::yaml::Node;

const NAMES: [&str; 2] = ["chainsaw-test", ".chainsaw"];
const GROUP: &str = "chainsaw.kyverno.io/";

/// Whether a YAML file, which holds `text`, is a test or the settings of Chainsaw.
pub(crate) fn is_chainsaw(path: &Path, text: &str) -> bool {
    let is_of_group = |node: &Node| {
        node.get("apiVersion").and_then(Node::as_str).is_some_and(|it| it.starts_with(GROUP))
    };
    path.file_stem().is_some_and(|stem| NAMES.iter().any(|name| stem.eq_ignore_ascii_case(name)))
        || (text.contains(GROUP) && document::read(path).is_ok_and(|it| it.iter().any(is_of_group)))
}

/// Refuses the first file of Chainsaw's at `path`, or up to `depth` levels below it.
pub(crate) fn refuse_chainsaw(path: &Path, depth: usize) -> Result<(), InputError> {
    let is_yaml = |file: &Path| {
        let ending = file.extension().unwrap_or_default();
        ["yaml", "yml"].iter().any(|known| ending.eq_ignore_ascii_case(known)) && file.is_file()
    };
    let walk = WalkDir::new(path).max_depth(depth).sort_by_file_name();
    let mut files = walk.into_iter().flatten().map(walkdir::DirEntry::into_path);
    match files.find(|it| is_yaml(it) && is_chainsaw(it, &yaml::glance(it).unwrap_or_default())) {
        None => Ok(()),
        Some(file) => Err(Position::whole(&file).error(
            "Chainsaw's tests are not supported; run as KUTTL's, they would lose their scripts and \
             checks",
        )),
    }
}
