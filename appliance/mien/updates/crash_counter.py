"""Detection of an update under which the daemon keeps crashing.

A marker file is written at each start and deleted at a clean stop. A marker from the current kernel
boot was left by a crash or by the watchdog, and not by a power cut.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from mien.core.atomic_write import write_bytes_atomically
from mien.core.host_identity import get_kernel_boot_id

MAX_CRASHES = 3
_RESET_AFTER_SECONDS = 24 * 3600


class _Marker(msgspec.Struct, rename={"update_id": "bundle"}):
    kernel_boot: str
    update_id: str
    crashes: int
    """Including the current run, if it crashes."""


class CrashCounter:
    def __init__(self, marker_path: Path) -> None:
        self._path = marker_path
        self._kernel_boot_id = get_kernel_boot_id()
        self._marker: _Marker | None = None
        with suppress(OSError, ValueError):
            self._marker = msgspec.json.decode(self._path.read_bytes(), type=_Marker)

    def get_crash_count(self, update_id: str) -> int:
        marker = self._marker
        is_current = marker and (marker.kernel_boot, marker.update_id) == (self._kernel_boot_id, update_id)
        return marker.crashes if marker and is_current else 0

    def mark_started(self, update_id: str) -> None:
        self._write_marker(_Marker(self._kernel_boot_id, update_id, self.get_crash_count(update_id) + 1))

    def mark_stable(self, uptime_seconds: float) -> None:
        if self._marker and self._marker.crashes > 1 and uptime_seconds > _RESET_AFTER_SECONDS:
            self._write_marker(_Marker(self._kernel_boot_id, self._marker.update_id, 1))

    def mark_stopped(self) -> None:
        if self._marker:
            with suppress(OSError):
                self._path.unlink()

    def _write_marker(self, marker: _Marker) -> None:
        self._marker = marker
        with suppress(OSError):  # the daemon runs without a writable state directory, and reports that
            write_bytes_atomically(self._path, msgspec.json.encode(marker))
