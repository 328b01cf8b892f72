#!/usr/bin/env bash
# Installs the checkers that CI uses. Seaworthy fetches the Kubernetes programs by itself.
set -euo pipefail

# Each is a program that the checks or the tests start, and the Debian package that has it. Further
# arguments add to them.
missing=()
for pair in shellcheck:shellcheck chromium:chromium git:git mount:mount unshare:util-linux \
  ip:iproute2 unzip:unzip shasum:perl "${@:2}"; do
  command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
done
# These are only unpacked, into the directory $1. Installing the registry would start it on every
# interface, and an installed busybox may be one that needs libraries.
unpacked=()
for pair in busybox:busybox-static docker-registry:docker-registry; do
  [[ -x $1/bin/${pair%:*} ]] || unpacked+=("$pair")
done
root=()
((EUID == 0)) || root=(sudo)
if ((${#missing[@]} + ${#unpacked[@]})); then
  "${root[@]}" apt-get update -q
fi
if ((${#missing[@]})); then
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
fi

if ! cargo fmt --version >/dev/null 2>&1 || ! cargo clippy --version >/dev/null 2>&1; then
  rustup component add rustfmt clippy
fi

# These go into the directory $1, whose bin/ the caller puts on PATH.
checkers=(actionlint=1.7.12 cargo-deny=0.19.0 cargo-nextest=0.9.132 maturin=1.12.6)
if ! PATH=$1/bin hash "${checkers[@]%=*}" 2>/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install ${checkers[*]} from conda-forge" >&2
    exit 1
  fi
  micromamba create -y -q -p "$1" -c conda-forge "${checkers[@]}"
fi

if ! command -v go >/dev/null && [[ ! -x $1/bin/go ]]; then
  micromamba install -y -q -p "$1" -c conda-forge go-nocgo=1.26
fi

for pair in "${unpacked[@]}"; do
  scratch=$(mktemp -d)
  (cd "$scratch" && apt-get download -q "${pair#*:}" && dpkg-deb --extract ./*.deb .)
  find "$scratch" -type f -path "*/bin/${pair%:*}" -exec cp {} "$1/bin/" \;
  rm -rf "$scratch"
done
