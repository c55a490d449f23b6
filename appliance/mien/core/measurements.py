"""Per-frame measurements of a face: the only input of the temporal stages."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Box, Pose

PRESENCE_INTENSITY = 1.5
"""The intensity at which an AU reaches FACS level B."""
SIGNAL_DECIMALS = 2


class Shoulders(NamedTuple):
    """Left and right are the image's."""

    left_rise: float = math.nan
    """Height above the resting position, in percent of the face width."""
    right_rise: float = math.nan
    left_angle: float = math.nan
    """Downward slope of the contour from the neck, in degrees."""
    right_angle: float = math.nan


UNKNOWN_SHOULDERS = Shoulders()
NO_SIGNALS = np.empty(0)


@dataclass(frozen=True, slots=True)
class FaceMeasurement:
    """One face in one frame. NaN and None mean unknown.

    Values are rounded to the precision of the frames CSV, so that replaying the file gives identical results.
    """

    face: int
    """The face id."""
    box: Box
    pose: Pose
    size: float
    """Distance between the outer eye corners in pixels, corrected for pose."""
    intensity: Array
    """Shape (au_count,), from 0 to 5."""
    probability: Array
    """Shape (au_count,)."""
    speaking: bool | None
    shoulders: Shoulders = UNKNOWN_SHOULDERS
    compute_landmarks: Callable[[], Array] | None = None
    """Called on each access to `landmarks`, possibly long after the frame, so it should cache its result."""
    signals: Array = field(default_factory=lambda: NO_SIGNALS)
    """Shape (signal_count,) in the order of `Manifest.signals`, rounded to SIGNAL_DECIMALS; or empty if unknown."""

    @property
    def landmarks(self) -> Array | None:
        """Shape (468, 3), in pixels. None for a measurement from a frames CSV."""
        return self.compute_landmarks() if self.compute_landmarks else None

    @property
    def head_state(self) -> list[float]:
        """Yaw, pitch and roll in degrees, then 100 ln(size), in which a difference of 1 is one percent."""
        return [*self.pose, 100 * math.log(self.size)]


class FrameMeasurements(NamedTuple):
    frame: int
    """The frame index, from 0."""
    time: float
    """Stream time in seconds."""
    faces: list[FaceMeasurement]
    is_photo: bool = False
    face_count: int = 0
    """Faces in view, including those beyond `max_faces`. A value below `len(faces)` means `len(faces)`."""
    frame_size: tuple[int, int] | None = None
    """Width and height in pixels, if known."""
