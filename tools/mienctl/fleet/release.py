"""Merging mien's wheel with the wheels of dependencies that a device lacks."""

import io
import zipfile
from pathlib import Path

from mien.bundle.archive import MAX_BYTES
from mien.core.errors import MienError
from mien.updates.release_archive import ZIP_ERRORS


def merge_wheels(wheel_paths: list[Path]) -> bytes:
    members: dict[str, bytes] = {}
    for path in wheel_paths:
        try:
            with zipfile.ZipFile(path) as wheel:
                if not any(name.endswith(".dist-info/WHEEL") for name in wheel.namelist()):
                    raise ValueError("it has no WHEEL file")
                members |= {name: wheel.read(name) for name in wheel.namelist()}
        except ZIP_ERRORS as error:
            raise MienError(f"{path}: is not a wheel: {error}") from error
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(members.items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    if buffer.tell() > MAX_BYTES:
        raise MienError(f"the release would be {buffer.tell() >> 20} MiB, and the limit is {MAX_BYTES >> 20} MiB")
    return buffer.getvalue()
