"""Identifiers of this machine and of its current boot. Each is empty where the system does not provide it."""

from pathlib import Path


def get_kernel_boot_id() -> str:
    return _read_identifier("/proc/sys/kernel/random/boot_id")


def get_machine_id() -> str:
    """Includes the board's serial number, because a cloned SD card has the same /etc/machine-id."""
    return _read_identifier("/etc/machine-id") + _read_identifier("/sys/firmware/devicetree/base/serial-number")


def _read_identifier(path: str) -> str:
    try:
        return Path(path).read_text("ascii", "replace").strip()
    except OSError:
        return ""
