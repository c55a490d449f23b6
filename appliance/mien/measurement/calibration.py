"""Measures baselines from frames that are known to show a neutral face."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mien.core.arrays import Array
from mien.measurement.action_units import ActionUnitModel
from mien.measurement.baseline import Baseline
from mien.measurement.face_model import Features

MAX_FRAME_COUNT = 300


class Calibration:
    """Collects the frames of each face."""

    def __init__(self, model: ActionUnitModel) -> None:
        self._model = model
        self._samples = defaultdict[int, list[tuple[Features, Array]]](list)

    def add_frame(self, face_ids: Sequence[int], batch: Sequence[Features], outputs: Array) -> None:
        """`outputs` is (face_count, column_count), with NaN for what is unknown."""
        for face_id, features, row in zip(face_ids, batch, outputs, strict=True):
            if len(self._samples[face_id]) < MAX_FRAME_COUNT and np.isfinite(row[self._model.layout.logits]).any():
                self._samples[face_id].append((features, row))

    def compute_baselines(self) -> dict[int, Baseline]:
        """By face id, for the faces whose AUs were known in some frame."""
        return {face_id: self._compute_baseline(samples) for face_id, samples in self._samples.items() if samples}

    def _compute_baseline(self, samples: list[tuple[Features, Array]]) -> Baseline:
        outputs, shape = np.array([row for _, row in samples]), None
        if self._model.face_model.requires_neutral_shape:  # the outputs so far used an estimate of that shape
            shape = np.median([features["shape"] for features, _ in samples], axis=0)
            batch = [features | {"neutral": shape} for features, _ in samples]
            outputs = self._model.face_model.predict_outputs(batch) + 0 * outputs
        return Baseline(self._model.baseline_model.summarize_outputs(outputs), shape)
