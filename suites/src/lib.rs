//! Seaworthy's conformance suites.

/// One directory for each suite.
pub static SUITES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/suites");
