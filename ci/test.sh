#!/usr/bin/env bash
# Runs all three tiers of tests. The first two are what plain `cargo test` runs.
set -euo pipefail

# The tests make many cases fail on purpose, and none of those is to be annotated.
unset GITHUB_ACTIONS

cargo test --locked --no-run
# On a new machine the downloads would otherwise count against the first tests' timeouts.
"${CARGO_TARGET_DIR:-target}/debug/seaworthy" fetch --kubernetes 1.34 --kubernetes 1.30 --kubernetes 1.21

status=0
cargo test --locked --no-fail-fast || status=$?
# In the target `suites`, an ignored test is a row that this provider skips, so it is left out.
cargo test --locked --no-fail-fast --lib --test offline --test e2e --test library \
  -- --ignored --skip kind_docker:: --skip kind_nodes:: --skip jmespath::compliance:: \
  --skip ::peer_ --skip ::every_plan_ || status=$?
exit "$status"
