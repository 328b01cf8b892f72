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
