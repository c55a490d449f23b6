"""Training DBNs on a study, which has too few people for counted likelihood ratios.

A label describes an episode of a few seconds, not each slice. Each DBN is therefore a logistic regression on the
mean evidence of episodes: the levels, regularised toward a linear function, and any continuous signals.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from sklearn.linear_model import LogisticRegression

from mien.core.arrays import Array
from mien.emotions.dbn import LEVEL_COUNT, EmotionTables
from mienctl.training.emotions import EvidenceSlices, compute_class_weights, create_tables, fit_temperatures

_EPISODE_SLICES = 15
"""3 s."""
_MAX_EPISODES_PER_PERSON = 24
"""Caps the effective sample size: episodes of one person are correlated."""
_INVERSE_REGULARISATION = 0.5
_NONLINEAR_SCALE = 0.25
"""Scale of the per-level, per-mode features relative to the linear feature."""


class EpisodeDbns(NamedTuple):
    tables: EmotionTables
    signal_weights: Array
    """Shape (signals, DBNs). The signals, less `signal_means`, add this to the tables' log ratio."""
    signal_means: Array


def fit_episode_dbns(
    slices: EvidenceSlices, edges: Array, values: Array, signal_scales: Array, person_count: int
) -> EpisodeDbns:
    """edges: (evidence, LEVEL_COUNT - 1). values: (evidence, LEVEL_COUNT). signal_scales: (signals, DBNs).

    `values` and the scaled signals are in units of comparable importance.
    """
    cells = np.arange(len(edges) * (LEVEL_COUNT + 1)).reshape(len(edges), -1)
    cell_indices = cells[np.arange(len(edges)), slices.levels] + cells.size * slices.speaking[:, None]
    basis = _build_basis(values, np.bincount(cell_indices.ravel(), minlength=2 * cells.size).reshape(2, *cells.shape))
    is_known = ~np.isnan(slices.signals.sum(1))
    signal_means = slices.signals[is_known].sum(0) / max(is_known.sum(), 1)
    signals = np.where(is_known[:, None], slices.signals - signal_means, 0)
    coefficients, intercepts = [], []
    for label, scales in zip(slices.labels.T, signal_scales.T, strict=True):
        episodes = _split_episodes(label, slices.step_index)
        histograms = [np.bincount(cell_indices[rows].ravel(), minlength=len(basis)) / len(rows) for rows in episodes]
        features = np.hstack([histograms @ basis, [signals[rows].mean(0) * scales for rows in episodes]])
        is_positive = label[[rows[0] for rows in episodes]] == 1
        weights = compute_class_weights(is_positive) * min(len(episodes), _MAX_EPISODES_PER_PERSON * person_count)
        model = LogisticRegression(C=_INVERSE_REGULARISATION, max_iter=1000).fit(features, is_positive, weights)
        coefficients.append(model.coef_[0])
        intercepts.append(model.intercept_[0])
    level_weights, signal_weights = np.split(np.transpose(coefficients), [basis.shape[1]])
    log_ratios, signal_weights = basis @ level_weights, signal_weights * signal_scales
    scores = sum(log_ratios[column] for column in cell_indices.T) + signals @ signal_weights + intercepts
    scale, shift = fit_temperatures(slices, scores)
    tables = create_tables(
        edges, log_ratios.reshape(2, *cells.shape, -1) * scale, np.tile(intercepts * scale + shift, (2, 1))
    )
    return EpisodeDbns(tables, signal_weights * scale, signal_means)


def _build_basis(values: Array, counts: Array) -> Array:
    """The matrix from table cells to features. Features are centred, so unknown evidence contributes the mean."""
    blocks = []
    for value, count in zip(values, counts[..., :LEVEL_COUNT].swapaxes(0, 1), strict=True):
        features = np.column_stack([np.tile(value, 2), _NONLINEAR_SCALE * np.eye(2 * LEVEL_COUNT)])
        features -= count.ravel() @ features / max(count.sum(), 1)
        blocks.append(np.pad(features.reshape(2, LEVEL_COUNT, -1), ((0, 0), (0, 1), (0, 0))))
    return np.vstack([block_diag(*(block[speaking] for block in blocks)) for speaking in (0, 1)])


def _split_episodes(label: Array, step_index: Array) -> list[Array]:
    """Slice indices of each episode: a run within one track with one label."""
    starts = np.flatnonzero((np.diff(np.nan_to_num(label, nan=-1)) != 0) | (step_index[1:] == 0)) + 1
    runs = (run for run in np.split(np.arange(len(label)), starts) if np.isfinite(label[run[0]]))
    return [episode for run in runs for episode in np.array_split(run, max(1, round(len(run) / _EPISODE_SLICES)))]
