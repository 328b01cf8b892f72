//! Chainsaw's folders hold numbered files too. Read as KUTTL's, they would lose their scripts.

use std::path::Path;

use crate::format::chainsaw::first_file;
use crate::support::error::{InputError, Position};

/// Refuses the first file of Chainsaw's up to `depth` levels below `path`.
pub(super) fn refuse_chainsaw(path: &Path, depth: usize) -> Result<(), InputError> {
    first_file(path, depth).map_or(Ok(()), |file| {
        Err(Position::whole(&file)
            .error("this file is Chainsaw's, among KUTTL's tests; run its directory by itself"))
    })
}
