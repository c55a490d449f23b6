"""The record of what produced an output: the program, the bundle and the settings."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from mien import __version__
from mien.bundle import Bundle
from mien.core.atomic_write import OutputFile, match_file_start
from mien.core.resources import DEFAULT_BUNDLE

SIDECAR_SUFFIX = ".provenance.json"
PARQUET_METADATA_KEY = b"mien"
is_provenance_file = match_file_start(rb'\{\s*"command": "mien')


class Provenance(msgspec.Struct, frozen=True):
    command: str
    mien_version: str
    bundle_version: str
    bundle_sha256: str
    """Of the bundle's file."""
    settings: dict[str, Any]

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"


def create_provenance(
    command: str, bundle: Bundle, bundle_path: Path | None, settings: Mapping[str, Any]
) -> Provenance:
    """`bundle_path` is None for the default bundle. `settings` may hold paths and msgspec structs, and no secrets."""
    with (bundle_path or DEFAULT_BUNDLE).open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    plain_settings = msgspec.to_builtins(settings, enc_hook=lambda path: str(path).encode(errors="replace").decode())
    return Provenance(command, __version__, bundle.manifest.version, sha256, plain_settings)


def get_sidecar_path(output_path: Path) -> Path:
    """The file that holds the provenance of an output whose format has no metadata."""
    return output_path.with_name(output_path.name + SIDECAR_SUFFIX)


@contextmanager
def write_sidecar(sidecar: OutputFile | None, provenance: Provenance) -> Iterator[None]:
    """Replaces `sidecar` when the block, which writes the output itself, ends without an exception."""
    if not sidecar:
        yield
        return
    with sidecar.open_text() as file:
        file.write(provenance.to_json())
        file.flush()
        yield


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def read_provenance(output_path: Path) -> Provenance | None:
    """From a Parquet file's metadata, or from any other file's sidecar. None if there is no valid record."""
    try:
        if is_parquet(output_path):
            import pyarrow.parquet

            data = (pyarrow.parquet.read_schema(output_path).metadata or {})[PARQUET_METADATA_KEY]
        else:
            data = get_sidecar_path(output_path).read_bytes()
        return msgspec.json.decode(data, type=Provenance)
    except (OSError, ValueError, KeyError):
        return None
