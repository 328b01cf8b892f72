#!/usr/bin/env bash
set -euo pipefail

cargo fmt --all --check
cargo check --locked --workspace
# A program that uses the library chooses its own version of the Kubernetes types.
for version in earliest latest; do
  cargo check --locked --package seaworthy --features "k8s-openapi/$version"
done
cargo clippy --locked --workspace --all-targets -- -D warnings
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
# These also fill Go's cache, so that the test of the tutorial has only to link.
(cd examples/backups && gofmt -d . | diff /dev/null - && go vet ./... && go build -o /dev/null ./cmd)
actionlint ci/github-actions.yaml .github/workflows/*
cargo deny --locked --log-level error check licenses bans sources
# The advisories' database is on GitHub, which not every machine reaches.
if [[ ${CHECK_ADVISORIES-} ]]; then
  cargo deny --locked check advisories
else
  echo 'NOT RUN: cargo deny check advisories; set CHECK_ADVISORIES=1'
fi
