//! Compares a pattern with an object, and gives the paths at which they differ. Nothing here does
//! I/O.

mod built_in;
mod lint;
mod literal;
mod losses;
mod mention;
pub(crate) mod names;
mod near;
mod openapi;
mod quantity;
mod shape;
mod slips;
mod subset;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use built_in::as_stored;
pub(crate) use lint::Flaw;
pub(crate) use literal::literal_differences;
pub(crate) use losses::losses;
pub(crate) use mention::{Claim, Mention, Path, Segment};
pub(crate) use near::nearly_contains;
pub(crate) use openapi::{Format, Schema, Schemas, Type};
pub(crate) use quantity::Quantity;
pub(crate) use shape::Shape;
pub(crate) use slips::near_miss;
pub(crate) use subset::{Difference, differences};
