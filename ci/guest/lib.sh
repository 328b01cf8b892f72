# shellcheck shell=bash
# Starts the guest whose files are in $guest, runs commands in it, and stops it.
: "${guest:?}"

in_guest() { ssh -F "$guest/ssh_config" guest "$@"; }

# Copies files to the same paths in the guest. They go through a disk, since ssh is slow there.
copy_in() {
  tar --create --absolute-names --format=posix --owner=0 --group=0 "$@" 1<>"$guest/transfer"
  in_guest 'blockdev --flushbufs /dev/vdb && tar --extract --absolute-names --unlink-first --recursive-unlink --file /dev/vdb'
}

start_guest() {
  local port
  port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  cat >"$guest/ssh_config" <<END
Host guest
  HostName 127.0.0.1
  Port $port
  User root
  IdentityFile "$guest/key"
  IdentitiesOnly yes
  BatchMode yes
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  KexAlgorithms curve25519-sha256
  LogLevel ERROR
END
  truncate --size=4G "$guest/transfer"
  # Emulation translates each piece of code once for each address that it runs at, and pays dearly
  # for every switch between processes. The kernel's options after `rw` spare it both, and so do the
  # scheduler's settings below.
  # With `restrict=on`, nothing leaves the guest.
  qemu-system-x86_64 -accel tcg,thread=multi -cpu Nehalem -smp 2 -m 6144 \
    -nodefaults -display none -no-reboot -serial "file:$guest/console.log" \
    -kernel "$guest/kernel" -initrd "$guest/initrd" \
    -append 'console=ttyS0 panic=-1 net.ifnames=0 root=/dev/vda rw norandmaps mitigations=off tsc=reliable highres=off preempt=none' \
    -drive "file=$guest/disk,format=raw,if=virtio,cache=unsafe,discard=unmap" \
    -drive "file=$guest/transfer,format=raw,if=virtio,readonly=on,file.locking=off" \
    -device virtio-rng-pci \
    -nic "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:$port-10.0.2.15:22" &
  qemu=$!
  local deadline=$((SECONDS + 600))
  until in_guest -o ConnectTimeout=10 true 2>/dev/null; do
    if ! kill -0 "$qemu" || ((SECONDS > deadline)); then
      echo "the guest did not start; see $guest/console.log" >&2
      return 1
    fi
    sleep 1
  done
  in_guest 'systemctl start sys-kernel-debug.mount docker.service && cd /sys/kernel/debug/sched &&
    echo NO_WAKEUP_PREEMPTION >features && echo 96000000 >latency_ns && echo 24000000 >min_granularity_ns'
}

stop_guest() {
  [[ -n ${qemu-} ]] || return 0
  in_guest -o ConnectTimeout=30 'sync && systemctl poweroff --no-block' || kill "$qemu" || true
  wait "$qemu" || true
}
