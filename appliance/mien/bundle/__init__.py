"""Model bundles: the archive, its manifest, migrations and ONNX sessions."""

from mien.bundle.archive import Bundle
from mien.bundle.manifest import Manifest

__all__ = ["Bundle", "Manifest"]
