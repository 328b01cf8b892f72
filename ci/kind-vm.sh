#!/usr/bin/env bash
# Runs `ci/kind.sh --require-nodes`, or the command that is given, in an emulated guest with Docker.
# The guest needs no privilege of this machine, and can reach nothing. Its disk is kept between runs.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${CARGO_TARGET_DIR:-$PWD/target}
guest=$target/kind-vm
seaworthy=$target/debug/seaworthy
export SEAWORTHY_CACHE=$guest/cache
# shellcheck source=ci/guest/lib.sh
source ci/guest/lib.sh

mkdir -p "$guest/built" "$target/tmp"
exec 9>"$guest/lock"
flock --nonblock 9 || { echo "another run is using $guest" >&2 && exit 1; }
ci/install.sh "$target/tools" qemu-system-x86_64:qemu-system-x86 mke2fs:e2fsprogs ssh:openssh-client
ci/kind-build.sh "$guest/built"
"$seaworthy" node-image --output "$guest/node.tar"
if ! cmp --silent ci/guest/build.sh "$guest/recipe"; then
  ci/guest/build.sh "$guest"
  cp ci/guest/build.sh "$guest/recipe"
fi

trap stop_guest EXIT
start_guest
copy_in "$seaworthy" "$(readlink "$guest/built/e2e")" "$guest/built" "$SEAWORTHY_CACHE" \
  "$PWD"/{ci,examples,fixtures,harness/cli} --no-recursion "$target/tmp"
# The guest cannot assemble the image, so this fails unless Docker has the current one.
if ! in_guest "${seaworthy@Q} node-image" &>/dev/null; then
  copy_in "$guest/node.tar"
  in_guest "docker load --input ${guest@Q}/node.tar && rm ${guest@Q}/node.tar"
fi

(($#)) || set -- ci/kind.sh --require-nodes
settings=(
  "CARGO_TARGET_DIR=$target" "KIND_BUILT=$guest/built" "SEAWORTHY_CACHE=$SEAWORTHY_CACHE"
  "SEAWORTHY_TIMEOUT_SCALE=${SEAWORTHY_TIMEOUT_SCALE:-4}" "PATH=$guest/built:/usr/sbin:/usr/bin:/sbin:/bin"
)
in_guest "cd ${PWD@Q} && env ${settings[*]@Q} ${*@Q}"
