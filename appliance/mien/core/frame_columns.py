"""The columns of the frames CSV, shared by its writer, its reader and the DataFrame interface."""

import math
from collections.abc import Sequence

import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Box, Pose
from mien.core.labels import LabelSet
from mien.core.measurements import SIGNAL_DECIMALS, Shoulders
from mien.core.results import FaceResult, FrameResult
from mien.core.signals import PUBLIC_SIGNALS

KEY_COLUMNS = ("source", "frame", "time", "face")
SHOULDER_COLUMNS = [f"shoulder_{name}" for name in Shoulders._fields]
ZONE_COLUMN = "zone"
"""The only text column among the values."""
FRAME_COLUMNS = ("face_count", "frame_width", "frame_height")
PROBABILITY_DECIMALS = 3
_APPENDED_GESTURE_COLUMNS = ("gesture_wink", "gesture_yawn")
_UNKNOWN_SIZE = math.nan, math.nan


def get_probability_column(kind: str, name: str) -> str:
    return f"probability_{name}" if kind == "au" else f"{kind}_{name}"


class FrameColumns:
    """The value columns, which follow KEY_COLUMNS, for a bundle with `labels` and `signal_names`."""

    def __init__(self, labels: LabelSet, signal_names: Sequence[str]) -> None:
        au_names = labels.get_names("au")
        probability_columns = [get_probability_column(*label) for label in labels]
        temporal_columns = probability_columns[labels.get_slice("gesture", "state")]
        self.decimals: dict[str, int] = {
            **dict.fromkeys(Box._fields, 1),
            **dict.fromkeys(Pose._fields, 2),
            "speaking": 0,
            **{name: decimals for au in au_names for name, decimals in ((au, 2), (f"{au}_on", 0))},
            **{name: PROBABILITY_DECIMALS for name in temporal_columns if name not in _APPENDED_GESTURE_COLUMNS},
            "size": 2,
            **dict.fromkeys(SHOULDER_COLUMNS, 1),
            **dict.fromkeys(PUBLIC_SIGNALS, SIGNAL_DECIMALS),
            **dict.fromkeys(_APPENDED_GESTURE_COLUMNS, PROBABILITY_DECIMALS),
            **dict.fromkeys((ZONE_COLUMN, *FRAME_COLUMNS), 0),
            **dict.fromkeys(signal_names, SIGNAL_DECIMALS),
            **dict.fromkeys(probability_columns, PROBABILITY_DECIMALS),
        }
        """The number of decimals of each column, in column order."""
        # The order in which get_values concatenates its parts. The first value is NaN.
        source_names = [
            *("", *Box._fields, *Pose._fields, "speaking", "size", *SHOULDER_COLUMNS, *FRAME_COLUMNS),
            *(*au_names, *(f"{au}_on" for au in au_names), *signal_names, *probability_columns),
        ]
        source_indices = {name: index for index, name in enumerate(source_names)}
        self._order = np.array([source_indices.get(name, 0) for name in self.decimals])
        self._unknown_signals = np.full(len(signal_names), np.nan)

    def get_values(self, frame: FrameResult, face: FaceResult) -> Array:
        """Shape (len(decimals),), not rounded. NaN is unknown, and also stands in for ZONE_COLUMN."""
        measurement = face.measurement
        speaking = math.nan if measurement.speaking is None else measurement.speaking
        scalars = (
            *(math.nan, *measurement.box, *measurement.pose, speaking, measurement.size, *measurement.shoulders),
            *(frame.face_count, *(frame.frame_size or _UNKNOWN_SIZE)),
        )
        signals = measurement.signals if len(measurement.signals) else self._unknown_signals
        parts = scalars, measurement.intensity, np.rint(measurement.probability), signals, face.probabilities
        return np.concatenate(parts).take(self._order)
