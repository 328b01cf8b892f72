//! Chainsaw's tests run as they do under Chainsaw.

mod diagnosis;
mod explore;
mod running;
mod verdicts;
