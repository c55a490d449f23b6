"""One face's labelled measurements over time: the training input of the temporal models."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Box, Pose
from mien.core.measurements import FaceMeasurement, Shoulders

_NO_BOX = Box(*[math.nan] * 4)


@dataclass(frozen=True)
class LabelledTrack:
    times: Array
    """(frames,), seconds."""
    head: Array
    """(frames, 4): yaw, pitch and roll in degrees, and size in pixels."""
    intensity: Array
    """(frames, AUs), 0 to 5."""
    speaking: Array
    shoulders: Array
    """(frames, 2): the height of each shoulder, in percent of the face width."""
    labels: dict[str, Array] = field(default_factory=dict)
    """For a gesture, an emotion or a state: 1, 0 or NaN in each frame."""
    is_still_image: bool = False
    signals: Array | None = None
    """(frames, signals)"""

    def iterate_measurements(self) -> Iterator[tuple[float, FaceMeasurement]]:
        unknown = np.full(self.intensity.shape[1], np.nan)
        columns = (
            self.times.tolist(),
            self.head.tolist(),
            self.intensity,
            self.speaking.tolist(),
            self.shoulders.tolist(),
            np.empty((len(self.times), 0)) if self.signals is None else self.signals,
        )
        for time, (*pose, size), intensity, speaking, rises, signals in zip(*columns, strict=True):
            values = Pose(*pose), size, intensity, unknown, speaking, Shoulders(*rises)
            yield time, FaceMeasurement(0, _NO_BOX, *values, signals=signals)

    def get_labels(self, names: list[str], frames: Array) -> Array:
        """Shape (len(frames), len(names)); NaN for a name without labels."""
        missing = np.full(len(self.times), np.nan)
        return (
            np.array([self.labels.get(name, missing)[frames] for name in names], np.float32).reshape(len(names), -1).T
        )
