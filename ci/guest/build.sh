#!/usr/bin/env bash
# Makes the guest's disk, kernel, initrd and ssh key in the directory $1, from Debian's packages.
set -euo pipefail
guest=$1
root=()
((EUID == 0)) || root=(sudo)
tree=$guest/tree
trap '"${root[@]}" rm -rf --one-file-system "$tree"' EXIT

packages=(
  linux-image-cloud-amd64 systemd-sysv udev dbus kmod iptables iproute2 procps
  docker.io apparmor openssh-server fuse3 jq git
)
"${root[@]}" mmdebstrap --variant=minbase --include="${packages[*]}" -- bookworm "$tree" \
  ${SEAWORTHY_DEBIAN_MIRROR:+"$SEAWORTHY_DEBIAN_MIRROR"}

rm -f "$guest/key" "$guest/key.pub"
ssh-keygen -q -t ed25519 -N '' -C kind-vm -f "$guest/key"
put() { "${root[@]}" install -D -m "$1" /dev/stdin "$tree/$2"; }
put 600 root/.ssh/authorized_keys <"$guest/key.pub"
put 644 etc/hostname <<<guest
put 644 etc/hosts <<<'127.0.0.1 localhost guest'
put 644 etc/resolv.conf <<<'nameserver 127.0.0.1'
put 644 etc/fstab <<<'/dev/vda / ext4 noatime 0 0'
# The guest has an address and no gateway.
put 644 etc/systemd/network/guest.network <<'END'
[Match]
Name=eth0
[Network]
Address=10.0.2.15/24
IPv6AcceptRA=no
END
# kind's list of known issues advises these limits.
put 644 etc/sysctl.d/kind.conf <<'END'
fs.inotify.max_user_watches = 524288
fs.inotify.max_user_instances = 512
END
put 644 etc/modules-load.d/fuse.conf <<<fuse
"${root[@]}" systemctl --root="$tree" --quiet enable systemd-networkd.service
"${root[@]}" systemctl --root="$tree" --quiet mask apt-daily.timer apt-daily-upgrade.timer \
  systemd-networkd-wait-online.service

"${root[@]}" cat "$tree"/boot/vmlinuz-* | cat >"$guest/kernel"
"${root[@]}" cat "$tree"/boot/initrd.img-* | cat >"$guest/initrd"
truncate --size=30G "$guest/disk.new"
"${root[@]}" mke2fs -q -F -t ext4 -d "$tree" "$guest/disk.new"
mv "$guest/disk.new" "$guest/disk"
