#!/usr/bin/env bash
# Builds for Arm and macOS on a Linux machine with an x86-64 processor.
#
#   ci/cross.sh check   compiles the workspace for Linux on Arm and for macOS on Apple silicon
#   ci/cross.sh test    builds the binary for Linux on Arm, and runs its offline tests under QEMU
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $* != check && $* != test ]]; then
  echo 'usage: ci/cross.sh check|test' >&2
  exit 2
fi
target=${CARGO_TARGET_DIR:-$PWD/target}
export CARGO_TARGET_DIR=$target/cross

# What these depend on is a C compiler for this machine, which has one already.
[[ -x $target/tools-rust/bin/cargo ]] || micromamba create -y -q -p "$target/tools-rust" \
  -c conda-forge --no-deps {rust,rust-src,rust-std-x86_64-unknown-linux-gnu}=1.95.0
PATH=$target/tools-rust/bin:$PATH
# Not every mirror has this release's standard library for both targets, so it is built from source.
export RUSTC_BOOTSTRAP=1
flags=(--locked -Zbuild-std --target aarch64-unknown-linux-gnu)

if [[ $1 == check ]]; then
  # Zig compiles the dependencies' C. Linking for macOS would need Apple's SDK.
  zig=$target/tools-zig/bin/zig
  [[ -x $zig ]] || micromamba create -y -q -p "$target/tools-zig" -c conda-forge zig=0.15.2
  export TARGET_CC="$zig cc" TARGET_AR="$zig ar"
  export CFLAGS_aarch64_apple_darwin='--target=aarch64-macos -O0'
  export CFLAGS_aarch64_unknown_linux_gnu='--target=aarch64-linux-gnu -O0'
  exec cargo check "${flags[@]}" --target aarch64-apple-darwin --workspace
fi

ci/install.sh "$target/tools" qemu-aarch64:qemu-user aarch64-linux-gnu-gcc:crossbuild-essential-arm64
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
test=(cargo test "${flags[@]}" --test offline)
"${test[@]}" --no-run

# The tests start the binary, so the kernel must hand each Arm program to QEMU. From Linux 6.7 on,
# that can be set up for one user namespace, which leaves the rest of the machine as it is.
elf='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
qemu=$CARGO_TARGET_DIR/qemu
printf '#!/bin/sh\nexec %s -L /usr/aarch64-linux-gnu "$@"\n' "$(command -v qemu-aarch64)" >"$qemu"
chmod +x "$qemu"
# shellcheck disable=SC2016
unshare --map-root-user --mount bash -ec '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  printf %s "$0" >/proc/sys/fs/binfmt_misc/register
  exec "$@"' ":aarch64:M::$elf:$mask:$qemu:" "${test[@]}"
