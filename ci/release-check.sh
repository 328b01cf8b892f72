#!/usr/bin/env bash
# Installs the archive and the wheel that ci/release.sh has put in DIRECTORY, and runs each of them
# in an empty directory with the given arguments.
#
#   ci/release-check.sh DIRECTORY run webhook-readiness
set -euo pipefail

cd "$1"
shift
shasum -a 256 --check ./*.sha256
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/archive" "$scratch/empty"
tar -xzf ./*.tar.gz -C "$scratch/archive" --strip-components 1
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --no-index ./*.whl

cd "$scratch/empty"
for binary in ../archive/seaworthy ../venv/bin/seaworthy; do
  if [[ $(uname) == Linux ]] && ldd "$binary" 2>&1 | grep '=>'; then
    echo "$binary is not static" >&2
    exit 1
  fi
  "$binary" "$@"
done
