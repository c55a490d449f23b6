"""The default bundle, assembled from the trained files in git and the graphs that need no training."""

from pathlib import Path

import msgspec

from mien.bundle import Bundle, Manifest
from mien.bundle.archive import MANIFEST
from mien.core.atomic_write import OutputFile
from mien.core.errors import MienError
from mien.core.resources import DEFAULT_BUNDLE, DEMO_CLIP
from mien.tracking.face_network import GRAPH_MEMBER
from mienctl.export import wheels
from mienctl.export.descriptors import export_descriptors
from mienctl.export.tracker import export_tracker


def assemble_bundle(trained: Bundle) -> Bundle:
    """Add the graphs that need no training. The face network replaces the mesh."""
    graphs = export_tracker()
    if GRAPH_MEMBER in trained.files:
        graphs = {"detector.onnx": graphs["detector.onnx"]}
    return trained.replace(graphs | export_descriptors())


def check_trained_directory(directory: Path, *, force: bool) -> None:
    if not force and directory.exists() and any(directory.iterdir()):
        raise MienError(f"{directory}: is not empty; pass --force to replace the bundle in it")


def write_trained_files(trained: Bundle, directory: Path) -> None:
    for name, data in trained.get_members().items():
        OutputFile(directory / name, force=True).write_bytes(data)


def read_trained_files(directory: Path) -> Bundle:
    manifest = msgspec.json.decode((directory / MANIFEST).read_bytes(), type=Manifest)
    return Bundle(manifest, {name: (directory / name).read_bytes() for name in manifest.files})


def write_package_data(directory: Path) -> None:
    DEFAULT_BUNDLE.parent.mkdir(exist_ok=True)
    DEFAULT_BUNDLE.write_bytes(assemble_bundle(read_trained_files(directory)).to_bytes())
    DEMO_CLIP.write_bytes(wheels.PY_FEAT.read(wheels.DEMO_CLIP))
