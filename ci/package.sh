#!/usr/bin/env bash
# Each way to install must give a binary that runs a built-in suite from an empty directory.
set -euo pipefail

repo=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The dependencies are built already. The packages' own crates are not: their paths differ.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repo/target}

runs_a_suite() {
  (cd "$(mktemp -d -p "$scratch")" && "$1/bin/seaworthy" check && "$1/bin/seaworthy" run webhook-readiness)
}

cargo install --locked --debug --path harness/cli --root "$scratch/checkout"
runs_a_suite "$scratch/checkout"

PROFILE=dev ci/release.sh "$scratch/dist"
ci/release-check.sh "$scratch/dist" run webhook-readiness

# cargo would verify each crate with other features, and so build the dependencies four times.
# Building the unpacked crates together checks the same files.
cargo package --locked --workspace --no-verify --allow-dirty
mkdir "$scratch/crates"
cd "$scratch/crates"
for crate in seaworthy seaworthy-cli seaworthy-fixtures seaworthy-suites; do
  version=$(cargo pkgid --manifest-path "$repo/Cargo.toml" "$crate" | sed 's/.*[#@]//')
  mkdir "$crate"
  tar -xzf "$CARGO_TARGET_DIR/package/$crate-$version.crate" -C "$crate" --strip-components 1
done
cp -r "$repo/Cargo.lock" "$repo/.cargo" .
cat >Cargo.toml <<'TOML'
[workspace]
members = ["seaworthy*"]
resolver = "3"

[patch.crates-io]
seaworthy.path = "seaworthy"
seaworthy-fixtures.path = "seaworthy-fixtures"
seaworthy-suites.path = "seaworthy-suites"

[profile.dev]
debug = false
TOML
cargo install --debug --locked --path seaworthy-cli --root "$scratch/packaged"
runs_a_suite "$scratch/packaged"
