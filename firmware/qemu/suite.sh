#!/bin/bash
# Runs the tests with the aarch64 wheels, under Python 3.13 on an emulated Cortex-A72.
# Its first argument is the work directory of test.sh, whose root file system it uses. The rest go to pytest.
# Run it as root, after ./test.sh. Tests that need a browser, minisign, Home Assistant or the data sets skip.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work_directory=$(realpath "$1")
suite=$work_directory/suite
shift

rm -rf "$suite" && mkdir -p "$suite/mien" "$suite/tmp"
(cd "$root" && git ls-files | cat - <(ls -d appliance/mien/data/*) | xargs cp --parents -t "$suite/mien")
cp -r "${MIEN_WHEELS:-$HOME/.cache/mien/wheels}" "$suite/wheels"
packages=$suite/venv/lib/python3.13/site-packages
"$root/.venv/bin/uv" pip install --quiet --python-version 3.13 --python-platform aarch64-manylinux_2_39 \
    --target "$packages" --require-hashes -r "$root/requirements/dev.txt"
printf '/mnt/mien/%s\n' appliance tools >"$packages/mien.pth"

chroot_command='cd /mnt/mien && python3 -m venv --without-pip /mnt/venv && exec /mnt/venv/bin/python -m pytest "$@"'
export QEMU_CPU=cortex-a72 MIEN_TEST_SLOWNESS=20 MIEN_WHEELS=/mnt/wheels PATH=/usr/sbin:/usr/bin
export SSL_CERT_FILE=/etc/host-ca.crt
# The mounts end with their namespace. Python crashes if /sys is there too, describing the host's processors.
unshare --mount sh -ec '
    mount --bind "$1" "$0/mnt"; mount --bind "$1/tmp" "$0/tmp"
    for kernel in dev proc; do mount --rbind "/$kernel" "$0/$kernel"; done
    shift; exec chroot "$0" "$@"' "$work_directory/root" "$suite" sh -c "$chroot_command" pytest "$@"
