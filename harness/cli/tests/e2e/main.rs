//! Tests of the `seaworthy` command against real control planes.

mod clean;
mod cleanup;
mod engine;
mod honesty;
mod input;
mod install;
mod kind;
mod kind_docker;
mod kuttl;
mod lagging;
mod nodes;
mod pods;
mod processes;
mod providers;
mod proxy;
mod proxy_clients;
mod reports;
mod sandbox;
mod setup;
mod supervisor;
mod support;
mod verbs;
