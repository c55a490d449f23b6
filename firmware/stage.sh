#!/bin/bash
# Copies the pi-gen stage into a directory, with the installer and a fresh wheel.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
stage=$1/stage-mien
rm -rf "$stage"
cp -r "$root/firmware/stage-mien" "$stage"
files=$stage/00-mien/files
mkdir -p "$files"
(cd "$root" && cp -r --parents firmware/install.sh firmware/mien.example.toml requirements/device.txt systemd \
    appliance/mien/daemon/setup/mien-queues.conf "$files")
python3 -m pip wheel --quiet --no-deps --wheel-dir "$files" "$root"
