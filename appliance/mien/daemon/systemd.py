"""The sd_notify protocol."""

import os
import socket
from contextlib import suppress

_RESTART_WATCHDOG_MICROSECONDS = 180_000_000


def notify_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            sock.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)


def notify_ready() -> None:
    notify_systemd("READY=1")
    if timeout := os.environ.get("WATCHDOG_USEC"):
        notify_systemd(f"WATCHDOG_USEC={timeout}")  # undoes `extend_watchdog`


def extend_watchdog() -> None:
    """For a restart within the same process, which systemd's start timeout does not cover."""
    if "WATCHDOG_USEC" in os.environ:
        notify_systemd(f"WATCHDOG_USEC={_RESTART_WATCHDOG_MICROSECONDS}")
