#!/usr/bin/env bash
# The checks that need Docker. Those that need a node are reported as not run where Docker may not
# start privileged containers; with --require-nodes that is a failure.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v mmdebstrap >/dev/null; then
  root=()
  ((EUID == 0)) || root=(sudo)
  "${root[@]}" apt-get update -q
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends mmdebstrap
fi
cargo build --locked
seaworthy=${CARGO_TARGET_DIR:-target}/debug/seaworthy
image=$("$seaworthy" node-image)
cargo test --locked --test e2e -- --ignored kind_docker::

name=ci-$$
scratch=$(mktemp -d)
trap '"$seaworthy" down --name "$name" 2>/dev/null; rm -rf "$scratch"' EXIT
host_settings() {
  # Less those that count or change by themselves.
  sysctl kernel vm fs 2>/dev/null | grep -Ev 'random|ns_last_pid|pty\.nr|dentry|inode-|-nr |fs\.quota|sample_rate'
}
host_settings >"$scratch/before"

if ! "$seaworthy" up --name "$name" --provider kind --node-image "$image" 2>"$scratch/up"; then
  cat "$scratch/up" >&2
  grep -q 'may not start privileged containers' "$scratch/up" || exit 1
  echo 'NOT RUN: the suites on kind, since this Docker may not start a node' >&2
  [[ ${1-} != --require-nodes ]]
  exit
fi

# Exit code 0 allows skipped cases, so the verdicts are compared: what passes on local passes here.
"$seaworthy" run --provider local --json "$scratch/local.json"
"$seaworthy" run --cluster "$name" --json "$scratch/kind.json"
python3 - "$scratch/local.json" "$scratch/kind.json" <<'END'
import json, sys
local, kind = ({case["id"] for case in json.load(open(path))["cases"] if case["verdict"] == "passed"} for path in sys.argv[1:])
sys.exit(f"passed on local, but not on kind: {sorted(local - kind)}" if local - kind else 0)
END
host_settings | diff "$scratch/before" -
