//! From files to a checked plan.

pub(crate) mod expression;
pub(crate) mod template;
