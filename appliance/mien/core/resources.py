"""Paths of the data files that the package build generates."""

from pathlib import Path

_DATA_DIRECTORY = Path(__file__).parents[1] / "data"
DEFAULT_BUNDLE = _DATA_DIRECTORY / "default.mien"
DEMO_CLIP = _DATA_DIRECTORY / "demo.mp4"
