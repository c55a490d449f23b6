"""Selection of the bundle to run: the pushed one, its predecessor, or the one that mien was started with.

Bundles are files named by their SHA-256. Replacing `models.json`, which lists them, is the atomic switch.
"""

import hashlib
import io
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from mien import __version__
from mien.bundle import Bundle
from mien.bundle.manifest import Version, parse_version
from mien.core.analysis_settings import AnalysisSettings
from mien.core.atomic_write import write_bytes_atomically
from mien.core.errors import MienError
from mien.pipeline import Pipeline
from mien.updates.crash_counter import MAX_CRASHES, CrashCounter


class ModelIndex(msgspec.Struct, rename={"newest_version": "newest", "configured_digest": "over"}):
    format: Literal[1]
    active: str | None = None
    previous: str | None = None
    newest_version: Version = "0"
    """The highest version ever installed. It outlives a rollback, so that a replayed push cannot undo one."""
    configured_digest: str | None = None
    """Of the configured bundle that the pushed ones replace. Configuring another bundle deactivates them."""
    warning: str | None = None


class ActiveModel(NamedTuple):
    bundle: Bundle
    slot: Literal["built-in", "configured", "pushed"]
    sha256: str | None = None
    warning: str | None = None

    @property
    def version(self) -> str:
        return self.bundle.manifest.version


class ModelStore:
    def __init__(self, state_directory: Path, configured_path: str | None) -> None:
        """Selects and loads the bundle, and writes nothing."""
        self._bundle_directory = state_directory / "models"
        self._index_path = state_directory / "models.json"
        self._spare_index_path = state_directory / "models.spare.json"
        self._configured_path = Path(configured_path) if configured_path else None
        self._configured_digest = Bundle.load(self._configured_path).digest if self._configured_path else None
        self._crash_counter = CrashCounter(state_directory / "running.json")
        self._lock = threading.RLock()
        self._start_time = time.monotonic()
        self.has_load_failure = False
        """Whether a pushed bundle failed to load in this process."""
        self._index = self._read_index()
        if self._configured_digest and self._index.configured_digest != self._configured_digest:
            self._index = ModelIndex(1, newest_version=self._index.newest_version)
        active = self._index.active
        if active and self._crash_counter.get_crash_count(_get_update_id(active)) >= MAX_CRASHES:
            self._index = _revert_index(self._index, "the pushed bundle kept crashing or hanging, and was reverted")
        self.current = self._load_active_model()

    def check_version_is_newer(self, version: str) -> None:
        newest = max(self._index.newest_version, self.current.version, key=parse_version)
        if parse_version(version) <= parse_version(newest):
            raise MienError(
                f"version {version} is not newer than {newest}, which the device has had; pack it with a higher version"
            )

    def install_bundle(self, data: bytes, bundle: Bundle) -> None:
        sha256 = hashlib.sha256(data).hexdigest()
        with self._lock:
            index = ModelIndex(1, sha256, self.current.sha256, bundle.manifest.version, self._configured_digest)
            try:
                write_bytes_atomically(self._get_bundle_path(sha256), data)
                self._write_index(index)
            except OSError as error:
                raise MienError(f"the bundle cannot be stored: {error.strerror}") from error
            finally:
                self._delete_unused_bundles()
            self.current = ActiveModel(bundle, "pushed", sha256)
            self.mark_started()

    def roll_back(self) -> None:
        with self._lock:
            if not self._index.active:
                raise MienError("the device runs no pushed bundle, so there is nothing to roll back")
            try:
                self._write_index(_revert_index(self._index, None))
            except OSError as error:
                raise MienError(f"the rollback cannot be stored: {error.strerror}") from error
            self.current = self._load_active_model()
            self.mark_started()

    def revert_failed_model(self, model: ActiveModel, reason: str) -> None:
        with self._lock:
            if model is self.current:
                self._index = _revert_index(self._index, f"bundle {model.version} {reason[:200]}, and was reverted")
                self.current = self._load_active_model()
                self.mark_started()

    def mark_started(self) -> None:
        """Also stores a revert if the disk is writable; the revert applies to this run either way."""
        with self._lock, suppress(OSError):
            self._start_time = time.monotonic()
            if self._index.warning:
                self._write_index(self._index)
            if self.current.sha256:
                self._crash_counter.mark_started(_get_update_id(self.current.sha256))

    def mark_stable(self) -> None:
        with self._lock:
            self._crash_counter.mark_stable(time.monotonic() - self._start_time)

    def mark_stopped(self) -> None:
        with self._lock:
            self._crash_counter.mark_stopped()

    def _read_index(self) -> ModelIndex:
        warning = None
        for path in (self._index_path, self._spare_index_path):
            with suppress(OSError, ValueError):
                index = msgspec.json.decode(path.read_bytes(), type=ModelIndex)
                return replace(index, warning=warning) if warning else index
            if os.path.exists(path) or os.path.exists(self._spare_index_path):
                warning = f"{self._index_path.name} was damaged, so an earlier bundle runs"
        return ModelIndex(1, warning=warning)

    def _load_active_model(self) -> ActiveModel:
        while active := self._index.active:
            with suppress(Exception):  # the device must start, whatever the exception
                data = self._get_bundle_path(active).read_bytes()
                if hashlib.sha256(data).hexdigest() == active:
                    bundle = preload_bundle(Bundle.read(io.BytesIO(data), active))
                    return ActiveModel(bundle, "pushed", active, self._index.warning)
            self.has_load_failure = True
            self._index = _revert_index(
                self._index, "a pushed bundle is damaged or needs a newer mien, so an earlier one runs"
            )
        bundle = Bundle.load(self._configured_path)
        return ActiveModel(bundle, "configured" if self._configured_path else "built-in", None, self._index.warning)

    def _write_index(self, index: ModelIndex) -> None:
        write_bytes_atomically(self._index_path, msgspec.json.encode(index))
        self._index = index
        with suppress(OSError):
            write_bytes_atomically(self._spare_index_path, msgspec.json.encode(_revert_index(index, None)))

    def _delete_unused_bundles(self) -> None:
        used_paths = {self._get_bundle_path(sha256) for sha256 in (self._index.active, self._index.previous) if sha256}
        with suppress(OSError):
            for path in set(self._bundle_directory.glob("*.mien*")) - used_paths:
                path.unlink()

    def _get_bundle_path(self, sha256: str) -> Path:
        return self._bundle_directory / f"{sha256}.mien"


def preload_bundle(bundle: Bundle) -> Bundle:
    """Load the graphs and tables now, so that the frame loop does not stall on them."""
    Pipeline(bundle, AnalysisSettings())
    return bundle


def _get_update_id(sha256: str) -> str:
    """Includes the software version, so that the crashes of a reverted release do not count against the bundle."""
    return f"{sha256} {__version__}"


def _revert_index(index: ModelIndex, warning: str | None) -> ModelIndex:
    return replace(index, active=index.previous, previous=None, warning=warning)
