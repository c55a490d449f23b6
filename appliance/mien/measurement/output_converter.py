"""Converts filtered face model outputs to the published scales, and derives attention, valence and arousal."""

import math

import numpy as np

from mien.bundle import Manifest
from mien.core.arrays import Array
from mien.core.measurements import SIGNAL_DECIMALS
from mien.measurement.face_model import OutputLayout
from mien.measurement.visibility import REGION_SIGNALS

EMOTION_COORDINATES = {
    "anger": (-0.65, 0.8),
    "disgust": (-0.7, 0.55),
    "fear": (-0.65, 0.9),
    "joy": (0.9, 0.6),
    "sadness": (-0.75, 0.25),
    "surprise": (0.1, 0.9),
    "neutral": (0.0, 0.15),
}
"""Valence and arousal of each class of the face network: approximate positions on the circumplex of affect."""
DERIVED_SIGNALS = "attention", "valence", "arousal"
_MIN_LOG_PROBABILITY = -8.0
_ATTENTION_RADIUS, _ATTENTION_SOFTNESS, _PITCH_WEIGHT = 13.0, 2.5, 0.75
"""Attention is 0.5 at that many degrees from the camera. Pitch is less accurate than yaw, so it weighs less."""
_PROBABILITY_DECIMALS = 3


class OutputConverter:
    """Shared by all faces."""

    def __init__(self, manifest: Manifest) -> None:
        layout = OutputLayout(manifest)
        columns, column_count = layout.signal_columns, len(layout.sources)
        self._logit_mask = np.zeros(column_count, bool)
        self._logit_mask[layout.logits] = True
        self._logit_mask[[columns[name] for name in REGION_SIGNALS if name in columns]] = True
        self._lower, self._upper = np.full(column_count, -np.inf), np.full(column_count, np.inf)
        side_columns = [column for name, column in columns.items() if name.startswith("AU")]
        for selection in (layout.intensity, side_columns):
            self._lower[selection], self._upper[selection] = 0, 5
        self._scales = np.full(column_count, 10.0**SIGNAL_DECIMALS)
        self._scales[layout.logits] = 10**_PROBABILITY_DECIMALS

        def find_columns(*names: str) -> list[int]:
            return [columns[name] for name in names] if columns.keys() >= {*names} else []

        self._emotion_columns = find_columns(
            *(f"evidence_{name}" for name in EMOTION_COORDINATES), "valence", "arousal"
        )
        self._gaze_columns = find_columns("gaze_yaw", "gaze_pitch", "attention")
        self._closure_column = layout.logits.start + manifest.aus.index("AU43") if "AU43" in manifest.aus else None

    def convert_outputs(self, outputs: Array) -> Array:
        """Both arrays are (face_count, column_count). Logits become probabilities, and all values are rounded."""
        values = np.where(self._logit_mask, 0.5 + 0.5 * np.tanh(0.5 * outputs), outputs)
        values = np.minimum(np.maximum(values, self._lower), self._upper)
        for index in range(len(values)):
            if self._emotion_columns:
                logits = [values.item(index, column) for column in self._emotion_columns[:-2]]
                values[index].put(self._emotion_columns, _convert_emotion_logits(logits))
            if self._gaze_columns:
                yaw_column, pitch_column, attention_column = self._gaze_columns
                angle = math.hypot(values.item(index, yaw_column), _PITCH_WEIGHT * values.item(index, pitch_column))
                closure = 0.0 if self._closure_column is None else values.item(index, self._closure_column)
                attention = 0.5 + 0.5 * math.tanh((_ATTENTION_RADIUS - angle) / _ATTENTION_SOFTNESS / 2)
                values[index, attention_column] = attention * (1 - closure) if closure > 0 else attention
        return np.asarray(np.rint(values * self._scales) / self._scales)


def _convert_emotion_logits(logits: list[float]) -> list[float]:
    """The log probabilities, then the expected valence and arousal."""
    peak = max(logits)
    weights = [math.exp(logit - peak) for logit in logits]
    total = sum(weights)
    if math.isnan(total):
        return [math.nan]
    valence = arousal = 0.0
    for weight, (class_valence, class_arousal) in zip(weights, EMOTION_COORDINATES.values(), strict=True):
        valence += weight * class_valence
        arousal += weight * class_arousal
    offset = peak + math.log(total)
    return [*(max(logit - offset, _MIN_LOG_PROBABILITY) for logit in logits), valence / total, arousal / total]
