#!/bin/bash
# Applies the image's stage to arm64 Debian trixie, and boots it twice on an emulated Cortex-A72.
# Run it as root, with mien[tools] on PATH. It needs Debian's mmdebstrap, qemu-user-static,
# qemu-system-arm, dosfstools, mtools and ffmpeg, and binfmt_misc for arm64.
# A second run in the same work directory (the first argument) reuses Debian and the installed dependencies.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work_directory=${1:-$root/build/qemu}
export ROOTFS_DIR=$work_directory/root
mkdir -p "$work_directory"

if [[ ! -e $work_directory/debian.done ]]; then
    rm -rf --one-file-system "$ROOTFS_DIR"
    mmdebstrap --arch=arm64 --variant=apt --skip=cleanup/apt/lists \
        --include=linux-image-arm64,systemd-sysv,udev,dbus,kmod,ca-certificates \
        trixie "$ROOTFS_DIR"
    touch "$work_directory/debian.done"
fi

on_chroot() { chroot "$ROOTFS_DIR" /bin/bash -e; }
export -f on_chroot
mkdir -p "$ROOTFS_DIR/boot/firmware"
echo 'console=tty1 rootwait' >"$ROOTFS_DIR/boot/firmware/cmdline.txt"
# The chroot uses the host's name resolution and certificates.
cp /etc/hosts /etc/resolv.conf "$ROOTFS_DIR/etc/"
cp /etc/ssl/certs/ca-certificates.crt "$ROOTFS_DIR/etc/host-ca.crt"
"$root/firmware/stage.sh" "$work_directory"
(cd "$work_directory/stage-mien/00-mien" && PIP_CERT=/etc/host-ca.crt REQUESTS_CA_BUNDLE=/etc/host-ca.crt ./00-run.sh)
grep -qx 'console=tty1 rootwait cgroup_enable=memory' "$ROOTFS_DIR/boot/firmware/cmdline.txt"

# The guest's inputs: a clip with its results on x86, a signed bundle, a signed release, and the broker's accounts.
check_directory=$ROOTFS_DIR/opt/check
rm -rf "$check_directory" "${work_directory:?}/boot" && mkdir -p "$check_directory" "$work_directory/boot"
clip=$(python3 -c 'from mien.core.resources import DEMO_CLIP; print(DEMO_CLIP)')
ffmpeg -v error -ss 9 -t 4 -i "$clip" -r 8 "$check_directory/clip.mp4"
mien analyze "$check_directory/clip.mp4" -o "$check_directory/host.csv"
mienctl keygen -o "$check_directory/lab" && mienctl pack -o "$check_directory/new.mien" --version 2
python3 "$root/tests/support/releases.py" "$work_directory"/stage-mien/00-mien/files/mien-*.whl 99.0 "$check_directory/release.whl"
for update in new.mien release.whl; do mienctl sign "$check_directory/$update" --key "$check_directory/lab.key"; done
touch "$work_directory/boot/config.txt" "$work_directory/boot/cmdline.txt"
mienctl provision "$work_directory/boot" --device hall --credentials "$check_directory/credentials" --trusted-key "$check_directory/lab.pub"

exec "$root/firmware/qemu/boot.sh" "$work_directory"
