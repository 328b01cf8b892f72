//! Cases that are written in Rust, as the public API offers them.

mod case;
mod step;
mod test;

pub use case::{Case, Hold};
pub use step::Step;
pub(crate) use step::{Call, Caller};
pub use test::{Conclusion, Test};
