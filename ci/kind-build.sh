#!/usr/bin/env bash
# The part of ci/kind.sh that needs no Docker. It leaves in the directory $1 a link to the tests, the
# busybox of their images, and the verdicts on `local`.
set -euo pipefail
cd "$(dirname "$0")/.."
built=$1
target=${CARGO_TARGET_DIR:-$PWD/target}

ci/install.sh "$target/tools" jq:jq mmdebstrap:mmdebstrap
cargo build --locked
tests=$(cargo test --locked --test e2e --no-run --message-format json | jq -r 'select(.target.name == "e2e").executable')
ln -sf "$tests" "$built/e2e"
cp "$target/tools/bin/busybox" "$built"
"$target/debug/seaworthy" fetch --kind
"$target/debug/seaworthy" run --provider local --json "$built/local.json"
