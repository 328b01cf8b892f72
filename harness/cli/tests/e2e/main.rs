//! Tests of the `seaworthy` command against real control planes.

mod support;
