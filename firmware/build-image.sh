#!/bin/bash
# Builds the Raspberry Pi OS Lite image and its manifest for Raspberry Pi Imager, in build/image. Needs Docker.
# The argument is the URL of the directory that will serve the image; the default is a local file URL.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
pi_gen=$root/build/pi-gen
output_directory=$root/build/image

[[ -d $pi_gen ]] || git clone --depth 1 --branch arm64 https://github.com/RPi-Distro/pi-gen "$pi_gen"
"$root/firmware/stage.sh" "$pi_gen"
touch "$pi_gen/stage2/SKIP_IMAGES"
# With no FIRST_USER_PASS the account is locked, and SSH is off: Imager sets both up for each card.
cat >"$pi_gen/config" <<'END'
IMG_NAME=mien
RELEASE=trixie
TARGET_HOSTNAME=mien
STAGE_LIST="stage0 stage1 stage2 stage-mien"
ENABLE_CLOUD_INIT=1
DEPLOY_COMPRESSION=xz
END
(cd "$pi_gen" && rm -rf deploy && ./build-docker.sh)

mkdir -p "$output_directory"
mv "$pi_gen"/deploy/*.img.xz "$output_directory/mien.img.xz"
python3 "$root/firmware/manifest.py" "$output_directory/mien.img.xz" "${1:-file://$output_directory}/mien.img.xz" \
    >"$output_directory/mien.rpi-imager-manifest"
echo "Open $output_directory/mien.rpi-imager-manifest with Raspberry Pi Imager 2."
