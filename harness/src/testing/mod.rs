//! Seaworthy under `cargo test`: the entry point, and cases that are written in Rust.

mod case;
mod settings;
mod step;
mod test;
mod trials;

pub use case::{Case, Hold};
pub(crate) use settings::VARIABLE;
pub use step::Step;
pub(crate) use step::{Call, Caller};
pub use test::{Conclusion, Test};
pub use trials::test_main;
