//! Tests of the `seaworthy` command against real control planes.

mod cleanup;
mod engine;
mod honesty;
mod input;
mod lagging;
mod processes;
mod providers;
mod sandbox;
mod supervisor;
mod support;
mod verbs;
