import functools
import io
import zipfile
from pathlib import Path

from mienctl.export.tracker import export_tracker

STORED_DIRECTORY = Path(__file__).parents[1] / "data" / "stored_formats"
STORED_COMMITS = ["1102dd1", "3c5d2de"]


@functools.cache
def assemble_stored_bundle(commit):
    """The bytes of the bundle that `mienctl train` wrote at `commit`, with the omitted members added again."""
    buffer = io.BytesIO((STORED_DIRECTORY / f"bundle-{commit}.zip").read_bytes())
    shared_members = {path.name: path.read_bytes() for path in (STORED_DIRECTORY / "shared_members").iterdir()}
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, data in (shared_members | export_tracker()).items():
            archive.writestr(name, data)
    return buffer.getvalue()
