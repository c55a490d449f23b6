"""The schema of a bundle's manifest.json."""

from typing import Annotated

import msgspec

from mien.core.labels import LabelSet

FORMAT = 1
MAX_LABELS = 256

Label = Annotated[str, msgspec.Meta(pattern=r"^\w[\w-]{0,63}\Z")]
"""Safe as a column name and as an MQTT topic level."""
Labels = Annotated[list[Label], msgspec.Meta(max_length=MAX_LABELS)]
Member = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]{0,99}\Z")]
HeadOutput = tuple[Member, Annotated[int, msgspec.Meta(ge=0)]]
"""A graph's member name, and an index into its output."""
Version = Annotated[str, msgspec.Meta(pattern=r"^\d{1,9}(\.\d{1,9}){0,3}\Z")]


class ActionUnit(msgspec.Struct):
    name: Label
    presence: HeadOutput
    """The presence logit."""
    intensity: HeadOutput | None
    slope: float
    """The change of the logit per intensity level."""
    rest_ceiling: float
    """The maximum intensity of a neutral face. A higher intensity never enters the baseline."""
    smoothing: Annotated[float, msgspec.Meta(gt=0)] = 0.06
    """Time constant, in seconds."""
    lasting: float = 0.0
    """Minimum duration in seconds before the AU is reported as present."""
    speech_allowance: float = 0.0
    """Intensity that speech alone adds. The presence threshold rises by this much during speech."""
    max_yaw: float = 48.0
    max_pitch: float = 36.0
    min_width: float = 36.0
    """The AU is unknown beyond these angles in degrees, or below this face width in pixels."""


class SignalSource(msgspec.Struct):
    output: HeadOutput
    neutral_value: float | None = None
    """The output for a typical neutral face. With it, the person's baseline corrects the signal."""


class Manifest(msgspec.Struct):
    format: int
    version: Version
    needs_mien: Version
    """The oldest release that can run it."""
    action_units: Annotated[list[ActionUnit], msgspec.Meta(max_length=MAX_LABELS)]
    gestures: Labels
    emotions: Labels
    states: Labels
    credits: list[str]
    files: dict[Member, str] = {}
    """The SHA-256 of every other member."""
    face_model: str = "descriptor_heads"
    """The name of the FaceModel implementation."""
    signals: Labels = []
    """The names of the continuous outputs other than AUs, such as gaze_yaw."""
    signal_sources: dict[Label, SignalSource] = {}
    """For each signal that is not derived from others, where the face model reads it."""

    @property
    def aus(self) -> list[str]:
        return [au.name for au in self.action_units]

    @property
    def dbn_names(self) -> list[str]:
        return self.emotions + self.states

    @property
    def labels(self) -> LabelSet:
        return LabelSet({"au": self.aus, "gesture": self.gestures, "emotion": self.emotions, "state": self.states})


def parse_version(version: str) -> tuple[int, ...]:
    numbers = [int(part) for part in version.split(".")]
    return tuple(numbers + [0] * (4 - len(numbers)))
