"""The weights of the face network's emotion evidence in the default DBNs.

All emotions share one weight for their own log probability, one for that of `neutral`, and one scale for their AU
tables. So surprise, of which CREMA-D has no clips, takes its weights from the others.
"""

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from mien.core.arrays import Array
from mien.emotions.dbn import WINDOW_SLICE_COUNT, EmotionTables, SignalEvidence, filter_window
from mien.measurement.output_converter import EMOTION_COORDINATES
from mienctl.datasets import crema
from mienctl.synthesis.behaviour import EMOTIONS
from mienctl.training.default_face_model import EVIDENCE_SIGNALS
from mienctl.training.emotions import EvidenceSlices

_CLASSES = [*EMOTION_COORDINATES]
_FITTED_EMOTIONS = [name for name in EMOTIONS if name in crema.EMOTIONS]
_CLIP_SHARPNESS = 2.0
"""Multiplies the log mean posteriors in the loss on a clip's label."""
_NEUTRAL_SLICE_WEIGHT, _NEUTRAL_CLIP_WEIGHT = 20.0, 1.6
"""A false event in neutral speech costs more than a missed one, and is more frequent on people outside training."""
_RELIEF_JOY_WEIGHT, _RELIEF_BIAS = 0.6, 0.0
_SURPRISE_BIAS = 0.5
"""The network has seen only rendered surprise, and underrates it on real faces."""
_JOY_BIAS = -0.7
"""Added after the fit: on people outside training, other expressions are most often mistaken for joy."""
_MIN_NEUTRAL_BELOW, _TABLE_BIAS = 0.14, -0.2
"""The one threshold must also suit the tables alone, whose posteriors rest near the prior on a neutral face."""
_BOUNDS = [(0.2, 3), (-1, 0), (0.1, 1), (-4, 0)] + [(-5, 5)] * len(_FITTED_EMOTIONS)


def fit_signal_evidence(tables: EmotionTables, slices: EvidenceSlices) -> EmotionTables:
    """Sets `signal_evidence` and `neutral_below`. `slices` are of real clips, with the EVIDENCE_SIGNALS."""
    tables = msgspec.structs.replace(
        tables, bias=tables.bias + _TABLE_BIAS * (np.arange(len(tables.prior)) < len(EMOTIONS))
    )
    dbn_indices = [*map(EMOTIONS.index, _FITTED_EMOTIONS)]
    evidence, evidence_count = slices.signals, len(tables.edges)
    log_ratios = np.pad(tables.log_ratios, ((0, 0), (0, 0), (0, 1), (0, 0)))[..., dbn_indices]
    cells = slices.speaking[:, None], np.arange(evidence_count), slices.levels[:, :evidence_count]
    table_scores = log_ratios[cells].sum(1) + tables.bias[slices.speaking][:, dbn_indices]
    labels, rows = slices.labels[:, dbn_indices], np.arange(len(evidence))
    lags = np.arange(WINDOW_SLICE_COUNT)[::-1, None]
    window_rows, is_in_track = np.maximum(rows - lags, 0), (slices.step_index >= lags)[..., None]
    starts = np.flatnonzero(slices.step_index == 0)
    classes = np.column_stack([labels[starts], 1 - labels[starts].sum(1)])
    clip_weights = classes / classes.sum(0) / classes.shape[1]
    clip_weights[:, -1] *= _NEUTRAL_CLIP_WEIGHT
    slice_weights = np.where(labels.any(1), 1, _NEUTRAL_SLICE_WEIGHT)

    def compute_loss(parameters: Array) -> float:
        signal_evidence = _build_signal_evidence(parameters, len(tables.prior))
        scores = evidence @ signal_evidence.weights[0][:, dbn_indices] + signal_evidence.bias[0, dbn_indices]
        scores = np.where(np.isnan(scores), table_scores, scores + parameters[2] * table_scores)
        ratios = np.exp(np.clip(scores[window_rows] * is_in_track, -30, 30))
        posteriors = filter_window(ratios, tables.prior[dbn_indices], tables.persistence)
        slice_loss = (
            -np.log(np.where(labels == 1, posteriors, 1 - posteriors) + 1e-3).sum(1) @ slice_weights / len(rows)
        )
        means = np.add.reduceat(posteriors, starts) / np.diff([*starts, len(rows)])[:, None]
        clip_scores = np.log(np.column_stack([means, np.full(len(starts), expit(parameters[3]))]) + 1e-4)
        return float(slice_loss - (clip_weights * log_softmax(_CLIP_SHARPNESS * clip_scores, 1)).sum())

    initial = [0.7, -0.1, 0.3, -1.5] + [1.0] * len(_FITTED_EMOTIONS)
    best = minimize(compute_loss, initial, bounds=_BOUNDS).x
    signal_evidence = _build_signal_evidence(best, len(tables.prior))
    signal_evidence.bias[:, EMOTIONS.index("joy")] += _JOY_BIAS
    neutral_below = max(float(expit(best[3])), _MIN_NEUTRAL_BELOW)
    return msgspec.structs.replace(tables, signal_evidence=signal_evidence, neutral_below=neutral_below)


def _build_signal_evidence(parameters: Array, dbn_count: int) -> SignalEvidence:
    own_weight, neutral_weight, table_scale, _, *fitted_biases = parameters.tolist()
    biases = dict(zip(_FITTED_EMOTIONS, fitted_biases, strict=True))
    weights, bias, scales = np.zeros((2, len(_CLASSES), dbn_count)), np.zeros((2, dbn_count)), np.ones(dbn_count)
    for dbn_index, name in enumerate(EMOTIONS):
        if name in _CLASSES:
            weights[:, [_CLASSES.index(name), _CLASSES.index("neutral")], dbn_index] = own_weight, neutral_weight
            bias[:, dbn_index], scales[dbn_index] = (
                biases.get(name, np.mean(fitted_biases) + _SURPRISE_BIAS),
                table_scale,
            )
    # Relief is its AU pattern on a face that looks glad. Weeping has the same AUs.
    relief_index = EMOTIONS.index("relief")
    weights[:, _CLASSES.index("joy"), relief_index], bias[:, relief_index] = _RELIEF_JOY_WEIGHT, _RELIEF_BIAS
    return SignalEvidence(EVIDENCE_SIGNALS, weights, bias, scales)
