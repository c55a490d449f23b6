"""The camera switch, which stays off across restarts and applies to every command that opens the camera."""

from pathlib import Path

from mien.core.atomic_write import sync_directory, write_bytes_atomically
from mien.core.config import Config
from mien.daemon.state_directory import get_state_directory, list_default_state_directories
from mien.sources.cameras.factory import is_live_source

_MARKER_NAME = "camera-off"


class CameraSwitch:
    """Off is stored as an empty file: it needs no space on a full disk, and corruption cannot turn it into on."""

    def __init__(self, state_directory: Path) -> None:
        self._marker_path = state_directory / _MARKER_NAME
        self.is_on = not _describe_off_marker(state_directory)

    def set_state(self, is_on: bool) -> None:
        """Takes effect even if storing it raises OSError."""
        self.is_on = is_on
        if not is_on and not self._marker_path.exists():
            write_bytes_atomically(self._marker_path, b"")
        elif is_on and self._marker_path.exists():
            self._marker_path.unlink()
            sync_directory(self._marker_path.parent)


def find_off_reason(config: Config) -> str | None:
    """For a command other than `mien run`: why it must not open the camera, or None.

    Without an explicit state_dir, a live camera may belong to any device on this machine, so all switches apply.
    """
    directories = [get_state_directory(config)]
    if not config.state_dir and is_live_source(config.camera.source):
        directories += list_default_state_directories()
    return next(filter(None, map(_describe_off_marker, directories)), None)


def _describe_off_marker(state_directory: Path) -> str | None:
    marker_path = state_directory / _MARKER_NAME
    try:
        marker_path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return f"may be switched off: {marker_path} cannot be read ({error.strerror})"
    return f"is switched off by {marker_path}; publish ON to that device's request/camera topic"
