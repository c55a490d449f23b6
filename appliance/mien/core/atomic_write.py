"""The single write path: a temporary file, then a rename, so that a failure leaves the previous file intact.

`OutputFile` is for paths that a user names; `write_bytes_atomically` is for state that the program owns.
"""

import io
import os
import re
import signal
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from mien.core.errors import MienError

STDOUT = Path("-")
_DESCRIPTOR_PATH = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")
_HEAD_BYTES = 1 << 16

OutputRecognizer = Callable[[Path], bool]
"""Returns whether an existing file is an earlier, reproducible output of the same command."""


class OutputFile:
    """An output path that is validated on construction, so construct it before any long computation.

    Raises MienError if `path` is a directory or one of `input_paths` (even with `force`). An existing,
    non-empty file is replaced only with `force`, or if it is writable and `is_replaceable` accepts it.
    `mode` sets the permission bits; None keeps those of the existing file, or applies the umask.
    A symbolic link is followed. `-`, pipes and devices are written directly.
    """

    def __init__(
        self,
        path: Path,
        *,
        input_paths: Iterable[Path | None] = (),
        force: bool = False,
        is_replaceable: OutputRecognizer | None = None,
        mode: int | None = None,
    ) -> None:
        self.path, self._mode = path, mode
        if path != STDOUT and path.is_dir():
            raise MienError(f"{path}: is a directory; the output must be a file")
        self.is_stream = _is_stream(path)
        if self.is_stream:
            return
        identity = get_file_identity(path)
        if any(get_file_identity(input_path) == identity for input_path in input_paths if input_path):
            raise MienError(f"{path}: is also an input; choose another output path")
        if force or not path.exists() or not path.stat().st_size:
            return
        if not os.access(path, os.W_OK):
            raise MienError(f"{path}: is read-only; choose another output path, or pass --force to replace it")
        if not (is_replaceable and is_replaceable(path)):
            raise MienError(
                f"{path}: exists and is not an output that this command can regenerate; "
                "choose another output path, or pass --force to replace it"
            )

    def write_bytes(self, data: bytes) -> None:
        with self.open_binary() as file:
            file.write(data)

    def write_text(self, text: str) -> None:
        with self.open_text() as file:
            file.write(text)

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """As `open_binary`, for UTF-8 text without newline translation."""
        with self.open_binary() as binary_file:
            file = io.TextIOWrapper(binary_file, "utf-8", "replace", newline="", write_through=True)
            yield file

    @contextmanager
    def open_binary(self) -> Iterator[BinaryIO]:
        """Yield a file that replaces `path` if the block ends without an exception, and is deleted otherwise."""
        with self.stage_path() as staged_path:
            if self.path == STDOUT:
                sys.stdout.flush()
            raw_file = _RawOutput(self.path, staged_path, "a" if self.is_stream else "w")
            file = io.BufferedWriter(raw_file)
            try:
                yield file
                file.close()
            finally:
                with suppress(OSError, MienError):  # the first exception is the one to report
                    file.close()

    @contextmanager
    def stage_path(self) -> Iterator[Path]:
        """As `open_binary`, for a library that opens the file itself. The temporary path has the same suffix."""
        if self.is_stream:
            yield self.path
            return
        target = Path(os.path.realpath(self.path))
        temporary_path = target.with_name(f".{target.stem[:40]}.{os.urandom(4).hex()}.partial{self.path.suffix[:16]}")
        mode = stat.S_IMODE(target.stat().st_mode) if self._mode is None and target.exists() else self._mode
        with _exit_on_sigterm():
            try:
                with _report_write_errors(self.path):
                    _create_file(temporary_path, mode)
                yield temporary_path
                with _report_write_errors(self.path):
                    _commit_file(temporary_path, target, mode)
            finally:
                with suppress(OSError):
                    temporary_path.unlink()


def match_file_start(pattern: bytes) -> OutputRecognizer:
    """An `is_replaceable` that matches a regular expression (with DOTALL) at the start of the file's first 64 KiB."""

    def is_match(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None

    return is_match


def check_distinct_outputs(outputs: Iterable[OutputFile | None]) -> None:
    """Raise MienError if two outputs are the same file, or are both standard output."""
    identities = set()
    for output in outputs:
        if output and (output.path == STDOUT or not output.is_stream):
            if (identity := get_file_identity(output.path)) in identities:
                raise MienError(f"{output.path}: is also another output; choose another output path")
            identities.add(identity)


def get_file_identity(path: Path) -> object:
    """A hashable value that is equal for all links to one file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def write_bytes_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace a state file unconditionally and durably. Raises OSError.

    The temporary name is fixed, so repeated power cuts leave at most one temporary file.
    """
    temporary_path = path.with_name(path.name + ".partial")
    try:
        _create_file(temporary_path, mode)
        temporary_path.write_bytes(data)
        _commit_file(temporary_path, path, mode)
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_directory(directory: Path) -> None:
    """Make renames and deletions in `directory` durable."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _create_file(path: Path, mode: int | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666 if mode is None else mode | stat.S_IRUSR | stat.S_IWUSR))


def _commit_file(temporary_path: Path, target: Path, mode: int | None) -> None:
    with temporary_path.open("rb+") as file:
        os.fsync(file.fileno())
    if mode is not None:
        with suppress(PermissionError):  # FAT has no permission bits
            temporary_path.chmod(mode)
    temporary_path.replace(target)
    sync_directory(target.parent)


def _is_stream(path: Path) -> bool:
    return path == STDOUT or bool(_DESCRIPTOR_PATH.fullmatch(str(path))) or (path.exists() and not path.is_file())


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MienError(f"{path}: cannot be written: {error.strerror}") from error


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM's default action into SystemExit, so that temporary files are deleted."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _RawOutput(io.FileIO):
    """A file whose write errors name the output path instead of the temporary path."""

    def __init__(self, output_path: Path, staged_path: Path, open_mode: str) -> None:
        self._output_path = output_path
        with _report_write_errors(output_path):
            if output_path == STDOUT:
                super().__init__(sys.stdout.fileno(), "w", closefd=False)
            else:
                super().__init__(staged_path, open_mode)

    def write(self, data: Any, /) -> int:
        with _report_write_errors(self._output_path):
            return super().write(data)
