"""The names of the continuous signals that a face model may provide, and access to them by name."""

from collections.abc import Sequence

import numpy as np

from mien.core.arrays import Array

LATERAL_SIGNALS = tuple(f"{au}_{side}" for au in ("AU02", "AU12", "AU14", "AU43") for side in ("left", "right"))
PUBLIC_SIGNALS = (
    *("gaze_yaw", "gaze_pitch", "attention"),
    *LATERAL_SIGNALS,
    *("eyes_visible", "mouth_visible", "valence", "arousal"),
)
"""Present in every output, and unknown if the bundle does not provide them."""


def is_emotion_signal(name: str) -> bool:
    return name in ("valence", "arousal") or name.startswith("evidence_")


class SignalSelector:
    """Selects `selected_names` from `FaceMeasurement.signals`, whose entries are `signal_names`."""

    def __init__(self, signal_names: Sequence[str], selected_names: Sequence[str]) -> None:
        self._indices = np.array([signal_names.index(n) if n in signal_names else 0 for n in selected_names], int)
        self._offsets = np.array([0 if name in signal_names else np.nan for name in selected_names], float)
        self._unknown_values = np.full(len(selected_names), np.nan)

    def select_signals(self, signals: Array) -> Array:
        """Shape (len(selected_names),), with NaN for a signal that is missing."""
        return signals[self._indices] + self._offsets if len(signals) else self._unknown_values
