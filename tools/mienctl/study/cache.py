"""The cache of tracked recordings: one private directory for each, limited in age and total size."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

DEFAULT_LIMIT_GIB = 10
MAX_AGE_DAYS = 30
TRACKS_FILE = "tracks.npz"
_SECONDS_PER_DAY = 86_400
_PARTIAL_SUFFIX = ".partial"
_PRIVATE_MODE = 0o700


class CacheEntry(NamedTuple):
    path: Path
    last_use: float
    """POSIX time."""
    byte_count: int
    is_private: bool


class FeatureCache:
    """Only its own entries are ever deleted, so `directory` may hold other files."""

    def __init__(self, directory: Path | None = None, limit_gib: float = DEFAULT_LIMIT_GIB) -> None:
        self.directory = (directory or user_cache_path("mien") / "features").absolute()
        self._max_bytes = limit_gib * (1 << 30)

    def list_entries(self) -> list[CacheEntry]:
        """Most recently used first."""
        entries = []
        for path in self.directory.iterdir() if self.directory.is_dir() else []:
            with suppress(OSError):  # another user's, or just deleted by another process
                is_finished = re.fullmatch(r"[0-9a-f]{32}", path.name) and (path / TRACKS_FILE).is_file()
                if (is_finished or re.fullmatch(rf"tmp\w{{8}}\{_PARTIAL_SUFFIX}", path.name)) and not path.is_symlink():
                    status = path.stat()
                    byte_count = sum(file.stat().st_size for file in path.rglob("*"))
                    is_private = os.name != "posix" or not status.st_mode & ~_PRIVATE_MODE & 0o777
                    entries.append(CacheEntry(path, status.st_mtime, byte_count, is_private))
        return sorted(entries, key=lambda entry: -entry.last_use)

    def clear(self) -> list[CacheEntry]:
        """Deletes every entry, and returns them."""
        entries = self.list_entries()
        for entry in entries:
            shutil.rmtree(entry.path)
        return entries

    def evict_entries(self) -> None:
        """Deletes entries that are expired, readable by others or abandoned, then the oldest beyond the size limit."""
        total_bytes = 0
        for entry in self.list_entries():
            is_partial = entry.path.suffix == _PARTIAL_SUFFIX
            is_expired = time.time() - entry.last_use > _SECONDS_PER_DAY * (1 if is_partial else MAX_AGE_DAYS)
            is_valid = entry.is_private and not is_expired
            total_bytes += entry.byte_count * is_valid
            if not is_valid or (total_bytes > self._max_bytes and not is_partial):
                shutil.rmtree(entry.path, ignore_errors=True)


@contextmanager
def create_entry(entry_path: Path) -> Iterator[Path]:
    """Yields an empty private directory, which becomes `entry_path` if the block ends without an exception."""
    entry_path.parent.mkdir(_PRIVATE_MODE, parents=True, exist_ok=True)
    partial_path = Path(tempfile.mkdtemp(_PARTIAL_SUFFIX, dir=entry_path.parent))
    try:
        yield partial_path
        for file in partial_path.iterdir():
            file.chmod(0o600)
        shutil.rmtree(entry_path, ignore_errors=True)
        partial_path.rename(entry_path)
    finally:
        shutil.rmtree(partial_path, ignore_errors=True)


def touch_entry(entry_path: Path) -> bool:
    """Marks the entry as used now. Returns whether it exists."""
    if exists := (entry_path / TRACKS_FILE).exists():
        os.utime(entry_path)
    return exists
