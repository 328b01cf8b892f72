#!/usr/bin/env bash
# Installs the checkers that CI uses. Seaworthy fetches the Kubernetes programs by itself.
set -euo pipefail

missing=()
for program in shellcheck chromium; do
  command -v "$program" >/dev/null || missing+=("$program")
done
if ((${#missing[@]})); then
  root=()
  ((EUID == 0)) || root=(sudo)
  "${root[@]}" apt-get update -q
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
fi

# These go into the directory $1, whose bin/ the caller puts on PATH.
if [[ ! -x $1/bin/cargo-deny ]]; then
  if ! command -v micromamba >/dev/null; then
    echo 'micromamba is needed to install actionlint, cargo-deny and cargo-nextest from conda-forge' >&2
    exit 1
  fi
  micromamba create -y -q -p "$1" -c conda-forge actionlint=1.7.12 cargo-deny=0.19.0 cargo-nextest=0.9.132
fi
