#!/usr/bin/env bash
# Builds the release archive, the wheel and their checksums into DIRECTORY. It publishes nothing.
#
#   ci/release.sh DIRECTORY [TARGET]
#
# It needs maturin. TARGET is a Rust target, by default this machine's. Releases for Linux take a
# musl target, since a static glibc still loads the machine's own libraries to look up names.
# PROFILE=dev gives an unoptimised build, to test this script.
set -euo pipefail

mkdir -p "${1:?usage: ci/release.sh DIRECTORY [TARGET]}"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
target=${2:-$(rustc --print host-tuple)}
version=$(cargo pkgid --locked seaworthy-cli | sed 's/.*[#@]//')
name=seaworthy-$version-$target
scratch=$(mktemp -d)
licenses=LICENSES-OF-DEPENDENCIES.txt
trap 'rm -rf "$scratch" "$licenses"' EXIT

cargo tree --locked --package seaworthy-cli --target "$target" --edges normal,no-proc-macro \
  --prefix none --no-dedupe --format '{p} {l}' | grep -v '^seaworthy' | sort -u |
  while read -r crate release license; do
    echo "==== $crate $release: $license"
    find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${release#v}" -maxdepth 1 -type f \
      \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
  done >"$licenses"

flags=(--profile "${PROFILE:-release}" --out "$scratch" ${2:+--target "$2"})
if [[ $target == *-linux-* ]]; then
  flags+=(--compatibility manylinux_2_17)
  # A static binary runs under either C library, but maturin gives both tags only to a musl target.
  [[ $target != *-musl ]] || flags+=(musllinux_1_1)
  flags+=(-- -C target-feature=+crt-static)
fi
maturin build --strip "${flags[@]}"

wheel=$(basename "$scratch"/*.whl)
mkdir "$scratch/$name"
unzip -q -j "$scratch/$wheel" '*/scripts/seaworthy' -d "$scratch/$name"
cp LICENSE "$licenses" "$scratch/$name"
tar -czf "$out/$name.tar.gz" -C "$scratch" "$name"
mv "$scratch/$wheel" "$out"
cd "$out"
shasum -a 256 "$name.tar.gz" "$wheel" | tee "$name.sha256"
