//! Chainsaw's folders hold numbered files too. Read as KUTTL's, they would lose their scripts.

use std::path::Path;

use crate::format::chainsaw::{CONFIG_FILE, first_file};
use crate::support::error::{InputError, Position};

/// Refuses the first file of Chainsaw's up to `depth` levels below `path`.
pub(super) fn refuse_chainsaw(path: &Path, depth: usize) -> Result<(), InputError> {
    first_file(path, depth).map_or(Ok(()), |file| {
        Err(Position::whole(&file)
            .error("this file is Chainsaw's, among KUTTL's tests; run its directory by itself"))
    })
}

/// Numbered files alone may be either tool's. This makes a remark if the working directory has
/// Chainsaw's settings.
pub(super) fn unused_config() -> Option<String> {
    let file = std::path::absolute(CONFIG_FILE).ok().filter(|file| file.is_file())?;
    let text =
        "these tests are read as KUTTL's; give this file with --config if they are Chainsaw's";
    Some(crate::yaml::remark(&Position::whole(&file), text))
}
