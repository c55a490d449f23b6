"""The descriptor graphs that heads take as input."""

import functools

from mienctl.export.gabor import export_gabor
from mienctl.export.geometry import export_geometry
from mienctl.export.sift import export_sift


@functools.cache
def export_descriptors() -> dict[str, bytes]:
    """Bundle members by name."""
    return {"sift.onnx": export_sift(), "gabor.onnx": export_gabor(), "geometry.onnx": export_geometry()}
