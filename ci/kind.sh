#!/usr/bin/env bash
# The checks that need Docker. Those that need a node are reported as not run where Docker may not
# start privileged containers; with --require-nodes that is a failure. KIND_BUILT may name what
# ci/kind-build.sh has made, and then nothing is built.
set -euo pipefail
cd "$(dirname "$0")/.."
seaworthy=${CARGO_TARGET_DIR:-target}/debug/seaworthy
export KIND_CLUSTER=ci-$$
scratch=$(mktemp -d)
trap '"$seaworthy" down --name "$KIND_CLUSTER" 2>/dev/null; rm -rf "$scratch"' EXIT

built=${KIND_BUILT:-$scratch}
[[ ${KIND_BUILT-} ]] || ci/kind-build.sh "$built"
PATH=$built:$PATH
image=$("$seaworthy" node-image)

# A run takes long, so it goes on after a failure.
failed=()
check() { "${@:2}" || failed+=("$1"); }
finish() {
  ((${#failed[@]} == 0)) || { printf 'FAILED: %s\n' "${failed[@]}" >&2 && exit 1; }
  exit 0
}
# shellcheck disable=SC2317 # `check` calls it.
tests() { e2e --ignored --test-threads=1 "$@"; }
host_settings() {
  # Less those that count or change by themselves.
  sysctl kernel vm fs 2>/dev/null | grep -Ev 'random|ns_last_pid|pty\.nr|dentry|inode-|-nr |fs\.quota|sample_rate'
}
# Exit code 0 allows skipped cases, so the verdicts are compared: what passes on local passes here.
# shellcheck disable=SC2317 # `check` calls it.
same_passes() {
  jq --null-input --exit-status '[inputs | [.cases[] | select(.verdict == "passed").id]] | .[0] - .[1] |
    if . == [] then "every row that passed on local has passed on kind" else error("passed only on local: \(.)") end' \
    "$built/local.json" "$scratch/kind.json"
}

host_settings >"$scratch/before"
check 'the tests with Docker' tests kind_docker::
if ! "$seaworthy" up --name "$KIND_CLUSTER" --provider kind --node-image "$image" 2>"$scratch/up"; then
  cat "$scratch/up" >&2
  grep -q 'may not start privileged containers' "$scratch/up" || exit 1
  echo 'NOT RUN: the suites on kind, since this Docker may not start a node' >&2
  check 'a node is required' test "${1-}" != --require-nodes
  finish
fi
check 'the suites' "$seaworthy" run --cluster "$KIND_CLUSTER" --json "$scratch/kind.json"
check 'the comparison with local' same_passes
check 'the tests on a node' tests kind_nodes::
check "the host's kernel settings" diff "$scratch/before" <(host_settings)
finish
