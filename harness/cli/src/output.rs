//! Standard output and error. Their reader may have gone, as with `| head -1`, and that must
//! neither end a command nor keep it from cleaning up. `println!` would panic.

use std::fmt::Display;
use std::io::Write;

/// Prints a line on standard output.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints a line on standard error.
pub fn warn(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
