"""Reading and writing a bundle: a zip of a manifest, ONNX graphs and tables."""

import functools
import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from mien import __version__
from mien.bundle.manifest import FORMAT, Manifest, parse_version
from mien.bundle.migrations import migrate_table
from mien.bundle.session import OnnxSession
from mien.bundle.tables import convert_table
from mien.core.errors import MienError
from mien.core.resources import DEFAULT_BUNDLE

T = TypeVar("T")


MANIFEST = "manifest.json"
MAX_BYTES = 64 << 20


class _Header(msgspec.Struct):
    """The part of the manifest that is the same in every format."""

    format: int


class Bundle:
    def __init__(self, manifest: Manifest, files: dict[str, bytes]) -> None:
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())}
        self.manifest = msgspec.structs.replace(manifest, files=hashes)
        self.files = files
        self._cache: dict[object, Any] = {}

    @classmethod
    def load(cls, path: Path | None = None) -> "Bundle":
        """The bundle at `path`, or the built-in one."""
        path = path or DEFAULT_BUNDLE
        try:
            with path.open("rb") as file:
                return cls.read(file, str(path))
        except OSError as error:
            raise MienError(f"{path}: cannot be read: {error.strerror}") from error

    @staticmethod
    @functools.lru_cache(1)
    def load_cached(path: Path | None, digest: str) -> "Bundle":
        """Load once per worker process, and verify that the bundle has the caller's `digest`."""
        bundle = Bundle.load(path)
        if bundle.digest != digest:
            raise MienError("a worker's bundle differs from this machine's; install the same mien on all workers")
        return bundle

    @classmethod
    def read(cls, file: BinaryIO, name: str) -> "Bundle":
        """Members are read into memory and never extracted, so their names are never used as paths."""
        try:
            if file.seek(0, io.SEEK_END) > MAX_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
            with zipfile.ZipFile(file) as archive:
                return cls._read_archive(archive)
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OverflowError) as error:
            raise MienError(f"{name}: not a usable bundle: {error}") from error

    @classmethod
    def _read_archive(cls, archive: zipfile.ZipFile) -> "Bundle":
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
        text = _read_member(archive, MANIFEST)
        if (stored_format := msgspec.json.decode(text, type=_Header).format) != FORMAT:
            raise ValueError(f"it has format {stored_format}, and this mien reads format {FORMAT}")
        manifest = msgspec.json.decode(text, type=Manifest)
        if parse_version(manifest.needs_mien) > parse_version(__version__):
            raise ValueError(f"it needs mien {manifest.needs_mien}, and this is {__version__}")
        bundle = cls(manifest, {name: _read_member(archive, name) for name in manifest.files})
        for name, digest in manifest.files.items():
            if bundle.manifest.files[name] != digest:
                raise ValueError(f"{name} does not match its hash")
            if name.endswith(".onnx") and _references_external_file(bundle.files[name]):
                raise ValueError(f"{name} names a file outside the bundle")
        return bundle

    @property
    def digest(self) -> str:
        """The SHA-256 of the manifest and thus of all members, independent of the zip encoding."""
        return hashlib.sha256(msgspec.json.encode(self.manifest)).hexdigest()

    def get_members(self) -> dict[str, bytes]:
        return {MANIFEST: msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n", **self.files}

    def to_bytes(self) -> bytes:
        """A deterministic zip archive."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in sorted(self.get_members().items()):
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def get_session(self, name: str) -> OnnxSession:
        if name not in self._cache:
            if not name.endswith(".onnx"):
                raise MienError(f"bundle {self.manifest.version}: {name} is not a graph")
            self._cache[name] = OnnxSession(self.get_member(name))
        return self._cache[name]  # type: ignore[no-any-return]

    def get_table(self, name: str, table_type: type[T]) -> T:
        """The member `name`, migrated to the current `table_type`."""
        if name not in self._cache:
            stored_table = migrate_table(name, msgspec.msgpack.decode(self.get_member(name)), self.manifest)
            self._cache[name] = convert_table(stored_table, table_type)
        return self._cache[name]  # type: ignore[no-any-return]

    def get_shared(self, factory: Callable[["Bundle"], T]) -> T:
        """The cached result of `factory(self)`."""
        if factory not in self._cache:
            self._cache[factory] = factory(self)
        return self._cache[factory]  # type: ignore[no-any-return]

    def release_graphs(self) -> None:
        """Free the serialized graphs. Existing sessions keep working, but the bundle cannot be written any more."""
        self.files = {name: data for name, data in self.files.items() if not name.endswith(".onnx")}

    def replace(self, files: dict[str, bytes], **manifest: Any) -> "Bundle":
        return Bundle(msgspec.structs.replace(self.manifest, **manifest), self.files | files)

    def get_member(self, name: str) -> bytes:
        if name not in self.files:
            raise MienError(f"bundle {self.manifest.version} lacks {name}")
        return self.files[name]


def _references_external_file(graph: bytes) -> bool:
    if b"location" not in graph:  # the key that every external tensor needs; this avoids importing protobuf
        return False
    from mien.bundle.external_data import has_external_data

    return has_external_data(graph)


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by another method than deflate")
    with archive.open(member) as file:
        return file.read(member.file_size)  # bounded by the declared size
