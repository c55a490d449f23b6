"""Builds software releases for tests. Usage as a script: releases.py WHEEL VERSION OUTPUT"""

import re
import sys
import zipfile
from pathlib import Path


def read_package_members():
    """The installed package's files, as they would be in its wheel."""
    from importlib import metadata

    import mien

    package = Path(mien.__file__).parent
    paths = [path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    members = {str(path.relative_to(package.parent)): path.read_bytes() for path in paths}
    return members | {"mien-0.dist-info/METADATA": metadata.distribution("mien").read_text("METADATA").encode()}


def write_release(path, members, version, replacements=()):
    """`replacements` are (member name, old bytes, new bytes), to inject a defect."""
    members = {re.sub(r"^mien-[^/]*", f"mien-{version}.dist-info", name): data for name, data in members.items()}
    metadata_name = f"mien-{version}.dist-info/METADATA"
    members[metadata_name] = re.sub(rb"(?m)^Version: .*", f"Version: {version}".encode(), members[metadata_name])
    members["mien/__init__.py"] += f"\n__version__ = {version!r}\n".encode()
    members.setdefault(f"mien-{version}.dist-info/WHEEL", b"Wheel-Version: 1.0\n")
    for name, old, new in replacements:
        assert old in members[name]
        members[name] = members[name].replace(old, new, 1)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        write_release(sys.argv[3], {name: wheel.read(name) for name in wheel.namelist()}, sys.argv[2])
