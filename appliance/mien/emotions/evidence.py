"""The evidence of each DBN slice: gesture probabilities, AU intensities, head speeds and signals."""

import math
from collections import deque

import numpy as np

from mien.bundle import Manifest
from mien.core.arrays import Array
from mien.core.filters import compute_smoothing_weight
from mien.core.labels import LabelSet
from mien.core.measurements import FaceMeasurement
from mien.gestures.hmm import STEP_RATE

STEPS_PER_SLICE = 3
"""Steps of the gesture HMMs, so a slice is 0.2 s."""
SPEED_EVIDENCE = ["yaw_speed", "pitch_speed", "roll_speed", "approach_speed"]
"""In degrees per second; the last is in percent of the face size per second."""
_SPEED_SMOOTHING_WEIGHT = compute_smoothing_weight(1 / STEP_RATE, 0.3)
_UNKNOWN_HEAD_STATE = [math.nan] * len(SPEED_EVIDENCE)


def get_evidence_labels(manifest: Manifest) -> LabelSet:
    return manifest.labels.select_kinds("gesture", "au").add_kinds({"speed": SPEED_EVIDENCE})


def get_evidence_names(manifest: Manifest) -> list[str]:
    return [label.name for label in get_evidence_labels(manifest)]


class EvidenceSampler:
    """Per-face state that converts steps of the gesture HMMs to slices."""

    def __init__(self) -> None:
        self._step_index = -1
        self._previous_head_state = self._speeds = _UNKNOWN_HEAD_STATE
        self._recent_signals = deque[Array](maxlen=STEPS_PER_SLICE)

    def sample_evidence(
        self, gesture_probabilities: Array, measurement: FaceMeasurement, is_photo: bool
    ) -> Array | None:
        """Call for each step. Returns shape (evidence_count,) if the step completes a slice, otherwise None."""
        self._step_index += 1
        head_state = _UNKNOWN_HEAD_STATE if is_photo else measurement.head_state
        speeds = []
        for value, previous_value, mean_speed in zip(head_state, self._previous_head_state, self._speeds, strict=True):
            speed = abs(value - previous_value) * STEP_RATE
            speeds.append(
                speed if math.isnan(mean_speed) else mean_speed + _SPEED_SMOOTHING_WEIGHT * (speed - mean_speed)
            )
        self._previous_head_state, self._speeds = head_state, speeds
        self._recent_signals.append(measurement.signals)
        if self._step_index % STEPS_PER_SLICE:
            return None
        return np.concatenate((gesture_probabilities, measurement.intensity, speeds))

    def compute_mean_signals(self) -> Array:
        """Shape (signal_count,): the mean of the latest slice's steps. Empty if a step had no signals."""
        shortest = min(self._recent_signals, key=len)
        return np.asarray(sum(self._recent_signals) / len(self._recent_signals)) if len(shortest) else shortest
