//! A pattern and an object: a match, or the paths that differ. No I/O.

mod literal;
mod quantity;
mod shape;
mod subset;
#[cfg(test)]
mod tests;

pub(crate) use literal::literal_differences;
pub(crate) use quantity::Quantity;
pub(crate) use shape::{Schemas, Shape};
pub(crate) use subset::differences;
