#!/usr/bin/env bash
# The part of ci/kind.sh that needs no Docker. It leaves in the directory $1 links to the tests, kind
# and kubectl, the busybox of the tests' images, and the verdicts on `local`.
set -euo pipefail
cd "$(dirname "$0")/.."
built=$1
target=${CARGO_TARGET_DIR:-$PWD/target}

ci/install.sh "$target/tools" jq:jq mmdebstrap:mmdebstrap
cargo build --locked
tests=$(cargo test --locked --test e2e --no-run --message-format json | jq -r 'select(.target.name == "e2e").executable')
ln -sf "$tests" "$built/e2e"
cp "$target/tools/bin/busybox" "$built"
cache=$("$target/debug/seaworthy" fetch --kind)
for program in kind kubectl; do
  ln -sf "$(find "$cache" -type f -name "$program" | sort --version-sort | tail --lines=1)" "$built"
done
"$target/debug/seaworthy" run --provider local --json "$built/local.json"
