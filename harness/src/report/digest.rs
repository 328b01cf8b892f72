//! The digests by which the shards of one run recognise each other.

use sha2::{Digest, Sha256};

/// Returns a digest of the lines that does not depend on their order.
pub(crate) fn of_lines<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut lines: Vec<_> = lines.collect();
    lines.sort_unstable();
    format!("sha256:{}", hex::encode(Sha256::digest(lines.join("\n"))))
}
