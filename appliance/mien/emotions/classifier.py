"""Emotions and mental states over a sliding window of slices."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mien.bundle import Manifest
from mien.core.arrays import Array, stack_rows
from mien.core.measurements import FaceMeasurement
from mien.emotions.dbn import WINDOW_SLICE_COUNT, EmotionModels, EmotionTables, filter_window
from mien.emotions.evidence import EvidenceSampler, get_evidence_labels

NEUTRAL = "neutral"


class EmotionState:
    """One face."""

    def __init__(self, dbn_count: int) -> None:
        self.sampler = EvidenceSampler()
        self.posterior = np.full(dbn_count, np.nan)
        """Shape (dbn_count,), after the latest slice. NaN is unknown."""
        self.probabilities = self.posterior
        """The same for the latest frame, in which the AUs may have become unknown."""
        # A ratio of 1 leaves the prior unchanged, so the window can start full.
        self.ratios = deque([np.ones(dbn_count, np.float32)] * WINDOW_SLICE_COUNT, WINDOW_SLICE_COUNT)
        self.contributions = deque[Array](maxlen=WINDOW_SLICE_COUNT)
        self.evidence = deque[Array](maxlen=WINDOW_SLICE_COUNT)


class _Slice(NamedTuple):
    state: EmotionState
    evidence: Array
    signals: Array
    speaking: int
    intensity: Array


class EmotionClassifier:
    """Shared by all faces."""

    def __init__(self, tables: EmotionTables, manifest: Manifest) -> None:
        self._models = EmotionModels(tables, get_evidence_labels(manifest), manifest.signals)

    def create_state(self) -> EmotionState:
        return EmotionState(len(self._models.tables.prior))

    def update_posteriors(
        self,
        states: Sequence[EmotionState],
        gesture_steps: Sequence[list[Array]],
        measurements: Sequence[FaceMeasurement],
        is_photo: bool,
    ) -> None:
        """Update the state of each face from its measurement and its gesture probabilities at each new HMM step."""
        slices = []
        for state, steps, measurement in zip(states, gesture_steps, measurements, strict=True):
            face_slices = []
            for gesture_probabilities in steps:
                if (
                    evidence := state.sampler.sample_evidence(gesture_probabilities, measurement, is_photo)
                ) is not None:
                    signals = self._models.signal_selector.select_signals(state.sampler.compute_mean_signals())
                    face_slices.append(
                        _Slice(state, evidence, signals, int(bool(measurement.speaking)), measurement.intensity)
                    )
            slices += face_slices[-WINDOW_SLICE_COUNT:]
        if slices:
            self._add_slices(slices)
        for state, measurement in zip(states, measurements, strict=True):
            state.probabilities = self._models.mask_unknown(state.posterior, measurement.intensity)

    def explain_posterior(self, state: EmotionState, dbn_index: int) -> list[str]:
        """Up to three names of the AUs, gestures or head speeds that contributed most."""
        return self._models.explain_posterior(np.array(state.contributions), np.array(state.evidence), dbn_index)

    def _add_slices(self, slices: list[_Slice]) -> None:
        models = self._models
        evidence, signals = (
            stack_rows([item.evidence for item in slices]),
            stack_rows([item.signals for item in slices]),
        )
        contributions, ratios = models.weigh_evidence(evidence, signals, np.array([item.speaking for item in slices]))
        latest_intensities = {}
        for index, (state, slice_evidence, _, _, intensity) in enumerate(slices):
            state.contributions.append(contributions[index])
            state.evidence.append(slice_evidence)
            ratio = ratios[index]
            if (masked_ratio := models.mask_unknown(ratio, intensity)) is not ratio:
                # A slice without facial evidence must not raise the posterior of later slices.
                ratio = np.where(np.isnan(masked_ratio), np.minimum(ratio, 1), ratio)
            state.ratios.append(ratio)
            latest_intensities[state] = intensity
        windows = np.array([*zip(*(state.ratios for state in latest_intensities), strict=True)])
        posteriors = filter_window(windows, models.tables.prior, models.tables.persistence)
        for index, (state, intensity) in enumerate(latest_intensities.items()):
            state.posterior = models.mask_unknown(posteriors[index], intensity)


def classify_clip(dbn_names: list[str], mean_probabilities: Array, tables: EmotionTables) -> str | None:
    """The DBN with the highest of `mean_probabilities` (dbn_count,), or `neutral` if all are low.

    None if no known DBN is high and a competing DBN is unknown.
    """
    known_indices = [index for index in tables.clip_labels if mean_probabilities[index] >= 0]
    if not known_indices:
        return None
    best_index = max(known_indices, key=mean_probabilities.item)
    if mean_probabilities[best_index] >= tables.neutral_below:
        return dbn_names[best_index]
    return NEUTRAL if len(known_indices) == len(tables.clip_labels) else None
