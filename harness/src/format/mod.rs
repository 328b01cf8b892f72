//! Case, suite and system files, their verbs, other tools' formats, and tests in Rust. It needs no cluster.

pub(crate) mod access;
pub(crate) mod files;
pub(crate) mod foreign;
pub(crate) mod invariant;
pub(crate) mod kuttl;
pub(crate) mod pattern;
pub(crate) mod proxy_steps;
pub(crate) mod reader;
pub(crate) mod requirements;
pub(crate) mod row;
pub(crate) mod rust;
pub(crate) mod step;
pub(crate) mod strays;
pub(crate) mod suite;
pub(crate) mod system;
pub(crate) mod system_steps;
#[cfg(test)]
mod tests;
pub(crate) mod words;
pub(crate) mod write;
