//! From files to a checked plan.

pub(crate) mod access;
pub(crate) mod case;
mod digest;
pub(crate) mod expression;
pub(crate) mod files;
mod find;
pub(crate) mod invariant;
pub(crate) mod kuttl;
pub(crate) mod pattern;
pub(crate) mod plan;
pub(crate) mod proxy_steps;
pub(crate) mod reader;
pub(crate) mod settings;
pub(crate) mod shard;
pub(crate) mod step;
mod strays;
pub(crate) mod survey;
pub(crate) mod system_steps;
pub(crate) mod template;
#[cfg(test)]
mod tests;
pub(crate) mod words;
pub(crate) mod write;
