"""A person's neutral baseline: what the face model reads from their face at rest."""

from typing import NamedTuple

import numpy as np

from mien.bundle import Manifest
from mien.core.arrays import Array
from mien.core.filters import compute_smoothing_weight
from mien.core.measurements import PRESENCE_INTENSITY
from mien.measurement.face_model import OutputLayout

_TRANSIENT_AUS = ("AU25", "AU26", "AU43", "AU45")
"""Those of speech and blinks, which do not indicate an expression."""
_TRANSIENT_QUANTILE = 0.15
_DECREASE_TIME_CONSTANT = 0.7
"""In seconds, as are all durations here. An intensity below the baseline shows that the baseline is too high."""
_INITIAL_DURATION = 3.0
"""The duration of inactive frames from which the initial baseline is estimated."""
_INITIAL_TIME_CONSTANT, _DRIFT_TIME_CONSTANT = 1.3, 15.0
"""For increases during the initial estimate, and afterwards as light and pose change."""
_SHAPE_TIME_CONSTANT = 2.0
_DEAD_BAND = 0.5
"""Intensity that a learned baseline never subtracts: it activates nothing, and may be a faint expression."""
_ACTIVITY_MARGIN = 0.5
"""After the initial estimate, an intensity this far above the baseline and the dead band is an expression."""
_SIGNAL_PRIOR_DURATION, _SIGNAL_MEMORY = 6.0, 60.0
"""A signal's baseline is a mean over inactive frames, in which the typical face counts for the first duration."""
_SIGNAL_GAIN, _MAX_SIGNAL_OFFSET = 0.8, 3.0
"""The share of a person's resting deviation that persists in their expressions, and its limit in logits."""


class Baseline(NamedTuple):
    """Measured on frames that are known to be neutral."""

    outputs: Array
    """Shape (column_count,), as in `OutputLayout`. NaN where no frame had a value."""
    shape: Array | None
    """Shape (468, 3): the neutral landmarks, if the face model needs them."""


class BaselineModel:
    """The bundle's baseline parameters, shared by all faces."""

    def __init__(self, manifest: Manifest) -> None:
        self.layout = layout = OutputLayout(manifest)
        self.transient_mask = np.isin(manifest.aus, _TRANSIENT_AUS)
        self.rest_ceilings = np.array([au.rest_ceiling for au in manifest.action_units], float)
        self._slopes = np.array([au.slope for au in manifest.action_units], float)
        sources = {name: source for name, source in manifest.signal_sources.items() if name in layout.signal_columns}
        neutral_values = {name: s.neutral_value for name, s in sources.items() if s.neutral_value is not None}
        self.signal_columns = np.array([layout.signal_columns[name] for name in neutral_values], int)
        self.neutral_signals = np.array([*neutral_values.values()], float)
        self._au_to_offsets = np.zeros((len(manifest.aus), len(layout.sources)))
        self._au_to_offsets[:, layout.intensity] = np.eye(len(manifest.aus))
        self._au_to_offsets[:, layout.logits] = np.diag(self._slopes)
        for name, column in layout.signal_columns.items():
            if (au := name.partition("_")[0]) in manifest.aus:  # one side of that AU
                self._au_to_offsets[manifest.aus.index(au), column] = 1

    def summarize_outputs(self, outputs: Array) -> Array:
        """The resting value of each column of `outputs` (frame_count, column_count), which may include speech."""
        is_transient = self.transient_mask @ self._au_to_offsets > 0
        known_columns = (column[np.isfinite(column)] for column in outputs.T)
        quantiles = np.where(is_transient, _TRANSIENT_QUANTILE, 0.5)
        return np.array(
            [np.quantile(c, q) if len(c) else np.nan for c, q in zip(known_columns, quantiles, strict=True)]
        )

    def get_levels(self, outputs: Array) -> Array:
        """Shape (au_count,): the intensities, or for an AU that has only presence, the level that its logit implies."""
        intensity, logits = outputs[self.layout.intensity], outputs[self.layout.logits]
        return np.where(np.isnan(intensity), logits / self._slopes.clip(1e-3) + PRESENCE_INTENSITY, intensity)

    def compute_offsets(self, au_offsets: Array, signal_deviations: Array) -> Array:
        """Shape (column_count,): what to subtract from the face model's outputs."""
        offsets = au_offsets @ self._au_to_offsets
        offsets[self.signal_columns] = (_SIGNAL_GAIN * signal_deviations).clip(-_MAX_SIGNAL_OFFSET, _MAX_SIGNAL_OFFSET)
        return np.asarray(offsets)


class BaselineEstimator:
    """Per-face state. A `given` baseline is an upper limit, since the neutral frames may have had other light."""

    def __init__(self, model: BaselineModel, first_shape: Array | None, given: Baseline | None = None) -> None:
        self._model, self._is_given = model, given is not None
        self.shape = first_shape if given is None or given.shape is None else given.shape
        """Shape (468, 3): the neutral landmarks that the geometric rules compare with."""
        self._au_offsets, self._signal_deviations = np.zeros(len(model.rest_ceilings)), 0 * model.neutral_signals
        if given:
            self._au_offsets = np.nan_to_num(model.get_levels(given.outputs)).clip(0, model.rest_ceilings)
            self._signal_deviations = np.nan_to_num(given.outputs[model.signal_columns] - model.neutral_signals)
        self._given_au_offsets = self._au_offsets
        self._inactive_duration = 0.0
        self.offsets = model.compute_offsets(self._au_offsets, self._signal_deviations)
        """Shape (column_count,)."""

    def update_baseline(self, elapsed: float, outputs: Array, shape: Array | None) -> None:
        """The AUs' baseline decreases at any time, but increases only while no AU indicates an expression."""
        model, offsets = self._model, self._au_offsets
        intensity = outputs[model.layout.intensity]
        is_initial = self._inactive_duration < _INITIAL_DURATION and not self._is_given
        thresholds = model.rest_ceilings
        if not is_initial:
            thresholds = np.minimum(thresholds, offsets + (_DEAD_BAND + _ACTIVITY_MARGIN))
        active_mask = intensity > thresholds
        increase_weight = 0.0
        if not (active_mask > model.transient_mask).any():
            time_constant = _INITIAL_TIME_CONSTANT if is_initial else _DRIFT_TIME_CONSTANT
            increase_weight = compute_smoothing_weight(elapsed, time_constant)
            if not self._is_given:
                self._learn_neutral_face(elapsed, outputs, None if active_mask.any() else shape)
        target = np.minimum(intensity, self._given_au_offsets) if self._is_given else intensity - _DEAD_BAND
        error = np.maximum(target, 0) - offsets
        decrease_weight = compute_smoothing_weight(elapsed, _DECREASE_TIME_CONSTANT)
        weights = np.where(error < 0, decrease_weight, increase_weight * ~active_mask)
        self._au_offsets = np.where(np.isnan(error), offsets, offsets + weights * error)
        self.offsets = model.compute_offsets(self._au_offsets, self._signal_deviations)

    def _learn_neutral_face(self, elapsed: float, outputs: Array, shape: Array | None) -> None:
        self._inactive_duration += elapsed
        error = outputs[self._model.signal_columns] - self._model.neutral_signals - self._signal_deviations
        if not np.isnan(error).any():
            weight = elapsed / min(_SIGNAL_PRIOR_DURATION + self._inactive_duration, _SIGNAL_MEMORY)
            self._signal_deviations = self._signal_deviations + weight * error
        if shape is not None and self.shape is not None:
            shape_weight = np.float32(compute_smoothing_weight(elapsed, _SHAPE_TIME_CONSTANT))
            self.shape = self.shape + shape_weight * (shape - self.shape)
