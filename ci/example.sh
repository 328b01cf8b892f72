#!/usr/bin/env bash
# The example operator is a project of its own. It borrows our versions and what we have built.
set -euo pipefail

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
cd examples/greeter
cp ../../Cargo.lock .
cargo fmt --check
cargo clippy --all-targets -- -D warnings
cargo test
