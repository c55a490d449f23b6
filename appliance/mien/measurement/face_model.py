"""The interface of face models, which map an aligned face to named outputs."""

from collections.abc import Sequence
from typing import Protocol

from mien.bundle import Manifest
from mien.bundle.manifest import HeadOutput
from mien.core.arrays import Array
from mien.sources.image import Image
from mien.tracking.face import FaceFit

Features = dict[str, Array]
"""A model's inputs for one face, by name."""


class OutputLayout:
    """The columns of a face model's outputs: each AU's intensity, each AU's presence logit, then each signal."""

    def __init__(self, manifest: Manifest) -> None:
        units = manifest.action_units
        signal_sources = map(manifest.signal_sources.get, manifest.signals)
        self.sources: list[HeadOutput | None] = [
            *(au.intensity for au in units),
            *(au.presence for au in units),
            *(source.output if source else None for source in signal_sources),
        ]
        self.intensity, self.logits = slice(len(units)), slice(len(units), 2 * len(units))
        self.signals = slice(2 * len(units), len(self.sources))
        self.signal_columns = {name: index for index, name in enumerate(manifest.signals, self.signals.start)}


class FaceModel(Protocol):
    """Stateless, and shared by all faces. `Manifest.face_model` selects the implementation."""

    requires_neutral_shape: bool
    """Whether `predict_outputs` needs the feature `neutral`: the person's neutral landmarks, shape (468, 3)."""

    def extract_features(self, fit: FaceFit, image: Image) -> Features:
        """Align the face, and return the model's inputs."""

    def predict_outputs(self, batch: Sequence[Features]) -> Array:
        """Shape (face_count, column_count) as in `OutputLayout`, before smoothing and baseline. NaN is unknown."""
