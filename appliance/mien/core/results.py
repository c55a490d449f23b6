"""The results of the pipeline for one frame."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from mien.core.arrays import Array
from mien.core.labels import Label, LabelSet
from mien.core.measurements import FaceMeasurement


class Event(NamedTuple):
    t: float
    """The stream time of the decision, in seconds."""
    face: int
    kind: str
    name: str
    phase: str
    probability: float
    intensity: float | None = None
    """For an AU: the current intensity at a start, and the peak at an end."""
    duration: float | None = None
    """For an end: `t` minus `onset`."""
    because: list[str] | None = None
    onset: float = math.nan
    """The stream time at which the movement began. An end has the onset of its start."""
    untracked: list[tuple[float, float]] | None = None
    """For the end of `present` in a file: the start and end time of each span of frames without the face."""


@dataclass(slots=True)
class FaceResult:
    """One face in one frame, after all stages. NaN is unknown."""

    measurement: FaceMeasurement
    labels: LabelSet
    """The bundle's labels at their indices in `Manifest.labels`, then the kinds attention, zone, expression, face."""
    probabilities: Array
    """Shape (len(labels),)."""
    active_labels: tuple[Label, ...] = ()
    """The labels whose event has started and not ended, except for `face`."""
    zone: str | None = None
    """The first configured zone that contains the center of the face."""

    def get_probabilities(self, first_kind: str, last_kind: str | None = None) -> Array:
        """The probabilities of one kind, or of a range of kinds, as in `LabelSet.get_slice`."""
        return self.probabilities[self.labels.get_slice(first_kind, last_kind)]

    def get_named_probabilities(self, kind: str) -> dict[str, float]:
        return dict(zip(self.labels.get_names(kind), self.get_probabilities(kind).tolist(), strict=True))


class FrameResult(NamedTuple):
    frame: int
    """The frame index, from 0."""
    time: float
    """Stream time in seconds."""
    faces: list[FaceResult]
    events: list[Event]
    face_count: int = 0
    """Faces in view, including those beyond `max_faces`."""
    frame_size: tuple[int, int] | None = None
    """Width and height in pixels, if known."""
