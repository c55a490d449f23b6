#!/bin/bash
# Boots the root file system that test.sh prepared in a work directory, twice, and runs guest.sh in it.
# Run it directly to repeat only the boots.
set -euo pipefail
scripts=$(dirname "$0")
work_directory=$1
root_directory=$work_directory/root

cp "$scripts/guest.sh" "$scripts/compare.py" "$root_directory/opt/check/"
cp "$scripts/check.service" "$root_directory/etc/systemd/system/"
ln -sf ../check.service "$root_directory/etc/systemd/system/multi-user.target.wants/"
echo mien >"$root_directory/etc/hostname"
echo 'LABEL=bootfs /boot/firmware vfat defaults 0 0' >"$root_directory/etc/fstab"
rm -f "$work_directory"/*.img
mkfs.vfat -C -n bootfs "$work_directory/boot.img" 32768 >/dev/null
mcopy -i "$work_directory/boot.img" "$work_directory"/boot/* ::
mkfs.ext4 -q -d "$root_directory" "$work_directory/root.img" 4G

# Each boot ends with a power cut. With -icount, the guest's clock advances 2 ns per instruction,
# so the product's timeouts hold whatever the host's speed and load.
for boot in first second; do
    console=$work_directory/$boot-boot.log
    : >"$console"
    qemu-system-aarch64 -M virt -cpu cortex-a72 -icount shift=1 -m 2048 -display none -nic none -serial "file:$console" \
        -kernel "$root_directory/vmlinuz" -initrd "$root_directory/initrd.img" \
        -append 'root=/dev/vda rw quiet systemd.mask=serial-getty@ttyAMA0.service' \
        -drive "file=$work_directory/root.img,format=raw,if=virtio" \
        -drive "file=$work_directory/boot.img,format=raw,if=virtio" &
    qemu_pid=$!
    deadline=$((SECONDS + 7200))
    while ((SECONDS < deadline)) && kill -0 $qemu_pid && ! grep -qE 'check: (.* boot passed|FAILED)' "$console"; do sleep 2; done
    kill -9 $qemu_pid || true
    wait $qemu_pid 2>/dev/null || true
    grep -a 'check:' "$console" || true
    grep -q "$boot boot passed" "$console" || { echo "See $console"; exit 1; }
done
if grep -qaE 'admin_password|PRIVATE KEY' "$work_directory/boot.img"; then
    echo 'FAILED: a secret is still on the boot partition'
    exit 1
fi
echo 'All passed.'
