#!/usr/bin/env bash
set -euo pipefail

cargo fmt --all --check
cargo check --locked --workspace
cargo clippy --locked --workspace --all-targets -- -D warnings
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
