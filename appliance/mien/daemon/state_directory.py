"""The directory that holds a device's updates, outbox, live settings and camera switch."""

import hashlib
import os
import secrets
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from mien.core.config import Config
from mien.core.host_identity import get_machine_id

SYSTEM_STATE_DIRECTORY = Path("/var/lib/mien")
_MIN_FREE_BYTES = 1 << 20


def get_state_directory(config: Config) -> Path:
    if directory := config.state_dir or os.environ.get("STATE_DIRECTORY"):
        return Path(directory)
    with suppress(OSError):
        if sys.platform == "linux" and SYSTEM_STATE_DIRECTORY.stat().st_uid == os.geteuid():
            return SYSTEM_STATE_DIRECTORY  # the service's user, running a command by hand
    return user_state_path("mien") / config.device


def list_default_state_directories() -> list[Path]:
    """The service's, and those of every device that this user has run."""
    return [SYSTEM_STATE_DIRECTORY, *sorted(user_state_path("mien").glob("*"))]


def find_storage_error(directory: Path) -> str | None:
    """Describe why `directory` cannot be written, without writing to it."""
    existing = next(path for path in (directory, *directory.absolute().parents) if os.path.exists(path))
    if not existing.is_dir():
        return f"the state directory {directory} cannot be created: {existing} is a file"
    if not os.access(existing, os.W_OK | os.X_OK):
        return f"the state directory {directory} is read-only"
    if shutil.disk_usage(existing).free < _MIN_FREE_BYTES:
        return f"the state directory {directory} is on a full disk"
    return None


def claim_instance_id(directory: Path) -> str:
    """Return an id that is stable across restarts, and differs between daemons that run at the same time.

    Locks `directory` until the process exits. A second daemon that uses it gets a random id.
    """
    if sys.platform != "win32":
        import fcntl

        try:
            directory.mkdir(0o700, parents=True, exist_ok=True)
            fcntl.flock(os.open(directory, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return secrets.token_hex(6)
        except OSError:
            pass  # reported by find_storage_error
    return hashlib.sha256(get_machine_id().encode() + os.fsencode(directory.resolve())).hexdigest()[:12]
