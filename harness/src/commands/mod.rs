//! The commands of the binary, and `test_main`. They call the engine, which knows none of them.

pub(crate) mod certify;
pub(crate) mod clean;
pub(crate) mod doctor;
pub(crate) mod explore;
pub(crate) mod init;
pub(crate) mod job;
pub(crate) mod kept;
mod rerun;
pub(crate) mod run;
pub(crate) mod schema;
pub(crate) mod test_main;
mod verify;
pub(crate) mod wait_webhooks;
pub(crate) mod watch;
