"""A software release: mien's wheel, or a zip that merges it with the wheels of its dependencies."""

import email
import io
import os
import re
import zipfile
import zlib
from pathlib import Path

from packaging.version import Version

from mien.core.atomic_write import sync_directory
from mien.core.errors import MienError

ENTRY_POINT = "mien/__main__.py"
MAX_UNPACKED_BYTES = 512 << 20
_METADATA = re.compile(r"mien-[^/-]+\.dist-info/METADATA")
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError)


def is_release(data: bytes) -> bool:
    try:
        return ENTRY_POINT in zipfile.ZipFile(io.BytesIO(data)).namelist()
    except ZIP_ERRORS:
        return False


def read_release_version(data: bytes) -> str:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
        if len(names := [*filter(_METADATA.fullmatch, archive.namelist())]) != 1:
            raise ValueError(f"it contains the metadata of {len(names)} mien wheels, and one is required")
        return str(Version(email.message_from_bytes(archive.read(names[0])).get("Version", "")))
    except ZIP_ERRORS as error:
        raise MienError(f"not a usable release: {error}") from error


def extract_release(data: bytes, directory: Path) -> None:
    """Unpack into `directory` and flush to the storage device. zipfile confines member names to `directory`."""
    try:
        zipfile.ZipFile(io.BytesIO(data)).extractall(directory)
    except ZIP_ERRORS as error:
        raise MienError(f"not a usable release: {error}") from error
    for path in (*directory.rglob("*"), directory, directory.parent):
        if path.is_dir():
            sync_directory(path)
        else:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
