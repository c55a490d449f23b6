"""Training a DBN for each emotion and state, from tracks labelled by frame.

Likelihood ratios are counted. Each then gets a weight by sparse logistic regression against the
negative examples, which selects features and keeps related ones from counting twice.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit

from mien.core.arrays import Array
from mien.emotions.dbn import LEVEL_COUNT, WINDOW_SLICE_COUNT, EmotionTables, filter_window
from mien.emotions.evidence import SPEED_EVIDENCE, EvidenceSampler
from mien.gestures.hmm import GestureTables, quantize_values
from mien.gestures.recognition import GestureRecognizer
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.training.gestures import recognize_track_gestures

_GESTURE_SCALE = (0.1, 0.3, 0.6, 0.9), (0, 0.2, 0.45, 0.75, 1)
_AU_SCALE = (0.45, 0.9, 1.6, 2.5), (0.1, 0.65, 1.2, 2, 3)
_SPEED_SCALE = (4, 8, 16, 32), (0, 3, 6, 9, 12)
"""Quantisation edges, and the representative value of each level."""
_PRIOR, _PERSISTENCE = 0.1, 0.8
_POSITIVE_WEIGHT = 0.12
"""Total weight of a DBN's positive examples, independent of the label's frequency."""
_MAX_SLICES = 60_000
_PENALTY = 2e-4


class EvidenceSlices(NamedTuple):
    levels: Array
    """(slices, evidence); LEVEL_COUNT where it is unknown."""
    speaking: Array
    labels: Array
    """(slices, DBNs); 1, 0 or NaN."""
    step_index: Array
    """(slices,); restarts at 0 in each track."""
    signals: Array
    """(slices, signals): the mean of the tracks' signals over each slice."""


def get_evidence_scales(gesture_count: int, au_count: int) -> tuple[Array, Array]:
    """Quantisation edges (evidence, LEVEL_COUNT - 1) and the value of each level (evidence, LEVEL_COUNT)."""
    edges, values = zip(
        *[_GESTURE_SCALE] * gesture_count, *[_AU_SCALE] * au_count, *[_SPEED_SCALE] * len(SPEED_EVIDENCE), strict=True
    )
    return np.array(edges), np.array(values)


def extract_slices(
    tracks: Iterable[LabelledTrack], names: list[str], tables: GestureTables, aus: list[str]
) -> EvidenceSlices:
    """The evidence that the device's DBNs receive for these tracks, with the labels `names`."""
    recognizer, (edges, _) = GestureRecognizer(tables, aus), get_evidence_scales(len(tables.quantisers), len(aus))

    def slice_track(track: LabelledTrack) -> EvidenceSlices:
        sampler = EvidenceSampler()
        samples = [
            (evidence, frame, sampler.compute_mean_signals())
            for frame, measurement, probabilities in recognize_track_gestures(track, recognizer)
            if (evidence := sampler.sample_evidence(probabilities, measurement, track.is_still_image)) is not None
        ]
        values, frames, signals = map(np.array, zip(*samples, strict=True))
        levels, speaking = quantize_values(values, edges).astype(np.uint8), track.speaking[frames].astype(int)
        return EvidenceSlices(levels, speaking, track.get_labels(names, frames), np.arange(len(frames)), signals)

    return EvidenceSlices(*map(np.concatenate, zip(*map(slice_track, tracks), strict=True)))


def fit_emotions(slices: EvidenceSlices, edges: Array) -> EmotionTables:
    dbn_count = slices.labels.shape[1]
    log_ratios, bias = np.zeros((2, len(edges), LEVEL_COUNT + 1, dbn_count)), np.zeros((2, dbn_count))
    for dbn_index, label in enumerate(slices.labels.T):
        rows, y = _select_examples(label)
        levels = slices.levels[rows]
        for mode in (0, 1):
            # Slices of the other mode (speech or silence) get a small weight, as a prior for a rare mode.
            weight = compute_class_weights(y) * np.where(slices.speaking[rows] == mode, 1, 0.02)
            ratios = _estimate_log_ratios(levels, y, weight)
            weights, bias[mode, dbn_index] = _fit_evidence_weights(
                ratios[np.arange(len(edges)), levels], y, weight / weight.sum()
            )
            log_ratios[mode, ..., dbn_index] = ratios * weights[:, None]
    scores = sum(log_ratios[slices.speaking, index, levels] for index, levels in enumerate(slices.levels.T))
    scale, shift = fit_temperatures(slices, scores + bias[slices.speaking])
    return create_tables(edges, log_ratios * scale, bias * scale + shift)


def compute_class_weights(y: Array) -> Array:
    """Sample weights, shape (examples,), that sum to 1."""
    return np.asarray(np.where(y, _POSITIVE_WEIGHT / y.sum(), (1 - _POSITIVE_WEIGHT) / (~y).sum()))


def fit_temperatures(slices: EvidenceSlices, scores: Array) -> Array:
    """The scale and shift, shape (2, DBNs), that calibrate single-slice log odds `scores` (slices, DBNs)."""
    return np.transpose(
        [
            _fit_temperature(own_scores, slices.step_index, *_select_examples(label))
            for own_scores, label in zip(scores.T, slices.labels.T, strict=True)
        ]
    )


def create_tables(edges: Array, log_ratios: Array, bias: Array) -> EmotionTables:
    """log_ratios: (2, evidence, LEVEL_COUNT + 1, DBNs), where the last level is unknown. bias: (2, DBNs)."""
    return EmotionTables(
        edges, log_ratios[:, :, :LEVEL_COUNT], bias, np.full(bias.shape[1], _PRIOR), _PERSISTENCE, [], 0.0
    )


def _select_examples(label: Array) -> tuple[Array, Array]:
    rows = np.flatnonzero(np.isfinite(label))
    rows = rows[:: 1 + len(rows) // _MAX_SLICES]
    return rows, label[rows] == 1


def _estimate_log_ratios(levels: Array, y: Array, weight: Array) -> Array:
    """(evidence, LEVEL_COUNT + 1), with 0 for unknown."""

    def estimate_log_likelihood(rows: Array) -> Array:
        counts = (
            np.array([weight[rows] @ (levels[rows] == level) for level in range(LEVEL_COUNT)]).T / weight[rows].sum()
        )
        counts = counts + 0.002
        return np.asarray(np.log(counts / counts.sum(1, keepdims=True)))

    # Constrain each ratio to be monotonic in the evidence level.
    positive, negative = estimate_log_likelihood(y), estimate_log_likelihood(~y)
    ratios = []
    for ratio, mass in zip(positive - negative, np.exp(positive) + np.exp(negative), strict=True):
        fits = [isotonic_regression(ratio, weights=mass, increasing=increasing).x for increasing in (True, False)]
        ratios.append(fits[int(np.argmin([mass @ (fit - ratio) ** 2 for fit in fits]))])
    return np.pad(ratios, ((0, 0), (0, 1)))


def _fit_evidence_weights(x: Array, y: Array, weight: Array) -> tuple[Array, float]:
    """Non-negative weights and a bias, so that no evidence reverses the sign of its likelihood ratio."""

    def compute_loss(parameters: Array) -> tuple[float, Array]:
        w, scores = parameters[:-1], x @ parameters[:-1] + parameters[-1]
        error = weight * (expit(scores) - y)
        value = weight @ (np.logaddexp(0, scores) - y * scores) + _PENALTY * (w.sum() + w @ w / 2)
        return value, np.append(error @ x + _PENALTY * (1 + w), error.sum())

    best = minimize(
        compute_loss, np.zeros(x.shape[1] + 1), jac=True, bounds=[(0, None)] * x.shape[1] + [(None, None)]
    ).x
    return best[:-1], best[-1]


def _fit_temperature(scores: Array, step_index: Array, rows: Array, y: Array) -> Array:
    """The scale and shift that calibrate the filter output, since the slices of a window are correlated."""
    lags, weight = np.arange(WINDOW_SLICE_COUNT)[::-1, None], compute_class_weights(y)
    window, is_in_track = scores[np.maximum(rows - lags, 0)], step_index[rows] >= lags

    def compute_loss(parameters: Array) -> float:
        ratios = np.exp(np.clip((parameters[0] * window + parameters[1]) * is_in_track, -30, 30))
        belief = filter_window(ratios, np.array(_PRIOR), _PERSISTENCE)
        return float(-weight @ np.log(np.where(y, belief, 1 - belief) + 1e-4))

    return np.asarray(minimize(compute_loss, [0.4, 0.6], bounds=[(0.1, 1), (-5, 5)]).x)
