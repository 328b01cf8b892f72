//! Tests of the `seaworthy` command against real control planes.

mod clean;
mod cleanup;
mod engine;
mod honesty;
mod input;
mod kind;
mod kind_docker;
mod lagging;
mod pods;
mod processes;
mod providers;
mod reports;
mod sandbox;
mod supervisor;
mod support;
mod verbs;
