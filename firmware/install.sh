#!/bin/bash
# Installs or upgrades mien as a service, on a running Pi or inside an image. Run it as root.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
export DEBIAN_FRONTEND=noninteractive PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
services=(systemd-journald mien)

apt-get update
packages=(python3-venv python3-numpy mosquitto mosquitto-clients avahi-daemon)
# Only Raspberry Pi's own archive has picamera2. USB cameras and streams work without it.
if apt-cache show python3-picamera2 >/dev/null 2>&1; then packages+=(python3-picamera2); fi
# Without this drop-in, mien setup leaves a previously installed Mosquitto unchanged.
if [[ ! -e /usr/sbin/mosquitto ]]; then
    install -Dm644 "$repository/systemd/mosquitto.conf" /etc/systemd/system/mosquitto.service.d/mien.conf
fi
apt-get install -y --no-install-recommends "${packages[@]}"
if [[ -e /etc/systemd/system/mosquitto.service.d/mien.conf ]]; then
    install -Dm644 -t /etc/mosquitto/conf.d "$repository/appliance/mien/daemon/setup/mien-queues.conf"
    services+=(mosquitto)
fi

# picamera2 is built against apt's numpy, so the lock leaves numpy out.
python3 -m venv --system-site-packages /opt/mien
/opt/mien/bin/pip install --require-hashes --no-deps -r "$repository/requirements/device.txt"
# The image build passes a wheel; in a clone, pip builds one.
/opt/mien/bin/pip install --no-deps --force-reinstall "${1:-$repository}"
ln -sf /opt/mien/bin/mien /usr/local/bin/mien

install -Dm644 -t /etc/systemd/system "$repository"/systemd/*.service
install -Dm644 "$repository/systemd/sysusers.conf" /etc/sysusers.d/mien.conf
install -Dm644 "$repository/systemd/journald.conf" /etc/systemd/journald.conf.d/60-mien.conf
systemd-sysusers
install -d -m750 -g mien /etc/mien
[[ -e /etc/mien/mien.toml ]] || install -m640 -g mien /dev/null /etc/mien/mien.toml
if [[ -d /boot/firmware ]]; then cp "$repository/firmware/mien.example.toml" /boot/firmware/; fi

# A Pi boots with the memory cgroup disabled, and its default swap writes idle pages to the card.
install -Dm644 "$repository/systemd/swap.conf" /etc/rpi/swap.conf.d/60-mien.conf
kernel_arguments=/boot/firmware/cmdline.txt
if [[ -s $kernel_arguments ]] && ! grep -qw cgroup_enable=memory $kernel_arguments; then
    sed -i -E '1s/[[:space:]]*$/ cgroup_enable=memory/' $kernel_arguments
    echo "Reboot to keep mien's memory out of swap."
fi

systemctl enable mien.service mien-setup.service
if [[ -d /run/systemd/system ]] && ! systemd-detect-virt --quiet --chroot; then
    systemctl daemon-reload
    systemctl restart "${services[@]}"
fi
