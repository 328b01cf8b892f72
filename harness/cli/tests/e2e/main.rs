//! Tests of the `seaworthy` command against real control planes.

mod processes;
mod providers;
mod sandbox;
mod supervisor;
mod support;
