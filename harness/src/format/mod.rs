//! From files to a checked plan.

pub(crate) mod access;
pub(crate) mod files;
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
