//! What every layer needs: errors, child processes, backoff, progress, and the hiding of secrets.

pub(crate) mod backoff;
pub(crate) mod cache;
pub(crate) mod child;
pub(crate) mod download;
pub(crate) mod error;
pub(crate) mod exec;
pub(crate) mod json_lines;
pub(crate) mod log_level;
pub(crate) mod minor_version;
#[cfg(test)]
pub(crate) mod noise;
pub(crate) mod paths;
pub(crate) mod private_key;
pub(crate) mod progress;
pub(crate) mod prometheus;
pub(crate) mod secrets;
pub(crate) mod signals;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod timeouts;
pub(crate) mod whole_file;
