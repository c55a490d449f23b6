"""Software releases installed beside the base installation, which is never modified.

Each is a directory named by its SHA-256. Replacing `releases.json` is the atomic switch. The base
installation's `mien run` reads that index, counts crashes, and executes the active release, so every
release must keep the index's format, the environment variable and `mien run --self-test`.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NoReturn

import msgspec
from msgspec.structs import replace
from packaging.version import Version

from mien import __version__
from mien.core.atomic_write import write_bytes_atomically
from mien.core.errors import MienError
from mien.updates.crash_counter import MAX_CRASHES, CrashCounter
from mien.updates.release_archive import ENTRY_POINT, extract_release, read_release_version

RELEASE_VARIABLE = "MIEN_RELEASE_DIRECTORY"
SELF_TEST_TIMEOUT = 180


class Release(msgspec.Struct, frozen=True):
    sha256: str
    version: str


class ReleaseIndex(msgspec.Struct):
    format: Literal[1]
    active: Release | None = None
    previous: Release | None = None
    newest_version: str = "0"
    """The highest version ever installed. It outlives a rollback, so that a replayed push cannot undo one."""
    reverted_sha256: str | None = None
    warning: str | None = None


class ReleaseStore:
    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory.absolute()
        self._directory = self._state_directory / "releases"
        self._index_path = self._state_directory / "releases.json"
        self._crash_counter = CrashCounter(self._state_directory / "running-release.json")
        self._start_time = time.monotonic()
        self.running_sha256 = Path(os.environ.get(RELEASE_VARIABLE, "")).name or None
        self.index = self._read_index()

    @property
    def uptime(self) -> float:
        return time.monotonic() - self._start_time

    def launch_active_release(self, arguments: list[str], *, counts_crashes: bool) -> None:
        """In the base installation, replace this process with `mien ARGUMENTS` of the active release, if any."""
        # Root must not execute code from a directory that the daemon's user can write.
        if self.running_sha256 or not self.index.active or not _is_owned_by_current_user(self._index_path):
            return
        while (release := self.index.active) and Version(release.version) > Version(__version__):
            if not (failure := self._find_failure(release)):
                if counts_crashes:
                    self._crash_counter.mark_started(release.sha256)
                _execute_mien(arguments, self._directory / release.sha256)
            self.index = replace(
                _revert_index(self.index),
                reverted_sha256=release.sha256,
                warning=f"release {release.version} {failure}, and was reverted",
            )
            with suppress(OSError):
                self._write_index(self.index)

    def install_release(self, data: bytes, daemon_arguments: list[str]) -> None:
        """Unpack, self-test and activate. The release runs after `restart_process`."""
        release = Release(hashlib.sha256(data).hexdigest(), read_release_version(data))
        newest = max(self.index.newest_version, __version__, key=Version)
        if Version(release.version) <= Version(newest):
            raise MienError(f"mien {release.version} is not newer than {newest}, which the device has had")
        running = self.index.active if self.running_sha256 else None
        if self.running_sha256 and (not running or running.sha256 != self.running_sha256):
            raise MienError("the device is switching releases; push again when it has restarted")
        try:
            self._delete_unused_releases()
            extract_release(data, self._directory / release.sha256)
            _run_self_test(release, self._directory / release.sha256, daemon_arguments)
            self._write_index(ReleaseIndex(1, release, running, release.version))
        except OSError as error:
            raise MienError(f"the release cannot be stored: {error.strerror}") from error
        finally:
            self._delete_unused_releases()

    def roll_back(self) -> None:
        if not self.running_sha256:
            raise MienError("the device runs no pushed release, so there is nothing to roll back")
        try:
            self._write_index(_revert_index(self.index))
        except OSError as error:
            raise MienError(f"the rollback cannot be stored: {error.strerror}") from error

    def mark_stable(self) -> None:
        self._crash_counter.mark_stable(self.uptime)

    def mark_stopped(self) -> None:
        self._crash_counter.mark_stopped()

    def _find_failure(self, release: Release) -> str | None:
        if not (self._directory / release.sha256 / ENTRY_POINT).is_file():
            return "is missing"
        # A bundle that was pushed after the release is the likelier cause, so its store reverts first.
        is_bundle_newer = False
        with suppress(OSError):
            is_bundle_newer = (self._state_directory / "models.json").stat().st_mtime > self._index_path.stat().st_mtime
        crash_limit = MAX_CRASHES * (2 if is_bundle_newer else 1)
        return (
            "kept crashing or hanging" if self._crash_counter.get_crash_count(release.sha256) >= crash_limit else None
        )

    def _read_index(self) -> ReleaseIndex:
        if not os.path.exists(self._index_path):
            return ReleaseIndex(1)
        try:
            index = msgspec.json.decode(self._index_path.read_bytes(), type=ReleaseIndex)
            for version in (index.newest_version, *(r.version for r in (index.active, index.previous) if r)):
                Version(version)
        except (OSError, ValueError):
            return ReleaseIndex(1, warning=f"{self._index_path.name} is damaged, so the base installation runs")
        return index

    def _write_index(self, index: ReleaseIndex) -> None:
        write_bytes_atomically(self._index_path, msgspec.json.encode(index))
        self.index = index

    def _delete_unused_releases(self) -> None:
        used_names = {release.sha256 for release in (self.index.active, self.index.previous) if release}
        for path in self._directory.glob("*"):
            if path.name not in used_names:
                shutil.rmtree(path, ignore_errors=True)


def restart_process(arguments: list[str]) -> NoReturn:
    """Replace this process with the base installation's `mien ARGUMENTS`, which selects the release again."""
    _execute_mien(arguments, None)


def _execute_mien(arguments: list[str], release_directory: Path | None) -> NoReturn:
    sys.stdout.flush()
    os.execve(sys.executable, _build_command(arguments), _build_environment(release_directory))


def _build_command(arguments: list[str]) -> list[str]:
    return [sys.executable, "-P", "-m", "mien", *arguments]


def _build_environment(release_directory: Path | None) -> dict[str, str]:
    environment = dict(os.environ)
    running_directory = environment.pop(RELEASE_VARIABLE, None)
    paths = [path for path in environment.pop("PYTHONPATH", "").split(os.pathsep) if path and path != running_directory]
    if release_directory:
        environment[RELEASE_VARIABLE] = str(release_directory)
        paths.insert(0, str(release_directory))
    return environment | ({"PYTHONPATH": os.pathsep.join(paths)} if paths else {})


def _run_self_test(release: Release, directory: Path, daemon_arguments: list[str]) -> None:
    """The self-test prints the version of the code that ran it."""
    try:
        result = subprocess.run(
            _build_command([*daemon_arguments, "--self-test"]),
            env=_build_environment(directory),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=SELF_TEST_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise MienError(f"the release's self-test did not finish within {SELF_TEST_TIMEOUT} s") from error
    if result.returncode:
        last_line = result.stderr.strip().rpartition("\n")[2][:300] or f"exit status {result.returncode}"
        raise MienError(f"the release failed its self-test: {last_line}")
    if release.version not in result.stdout.split():
        raise MienError(f"the release failed its self-test: its code does not report version {release.version}")


def _revert_index(index: ReleaseIndex) -> ReleaseIndex:
    return ReleaseIndex(1, index.previous, None, index.newest_version)


def _is_owned_by_current_user(path: Path) -> bool:
    return sys.platform != "win32" and path.stat().st_uid == os.geteuid()
