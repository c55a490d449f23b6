#!/bin/bash -e
# pi-gen runs this in this script's directory. firmware/stage.sh has put the installer and the wheel in files/.
cp -r files "${ROOTFS_DIR}/opt/mien-installer"
on_chroot <<'END'
/opt/mien-installer/firmware/install.sh /opt/mien-installer/mien-*.whl
END
rm -r "${ROOTFS_DIR}/opt/mien-installer"
