"""A dynamic Bayesian network for each emotion and mental state.

Each has one binary hidden node per slice, linked to that of the next slice. Its children are the quantized
evidence. `speaking` is their second parent, so mouth evidence can have less weight during speech.
"""

import functools
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from mien.core.arrays import Array
from mien.core.labels import LabelSet
from mien.core.signals import SignalSelector
from mien.gestures.hmm import Quantizer

WINDOW_SLICE_COUNT = 6
"""A window is 1.2 s."""
LEVEL_COUNT = 5
_MAX_REASON_COUNT = 3
_MAX_LOG_RATIO = 30


class SignalEvidence(msgspec.Struct):
    """Continuous evidence, used in each slice in which all of `names` are known.

    The slice's log likelihood ratio is then `table_scale * table_log_ratio + signals @ weights + bias`.
    """

    names: list[str]
    """A subset of `Manifest.signals`."""
    weights: np.ndarray
    """Shape (2, len(names), dbn_count). The first axis is `speaking`."""
    bias: np.ndarray
    """Shape (2, dbn_count)."""
    table_scale: np.ndarray
    """Shape (dbn_count,)."""


class EmotionTables(msgspec.Struct):
    """DBNs are in the order of `Manifest.dbn_names`, and evidence in that of `get_evidence_labels`."""

    edges: np.ndarray
    """Shape (evidence_count, LEVEL_COUNT - 1)."""
    log_ratios: np.ndarray
    """Shape (2, evidence_count, LEVEL_COUNT, dbn_count); the first axis is `speaking`. Each level's log likelihood
    ratio times the discriminative weight of the evidence, which is 0 for evidence that was not selected."""
    bias: np.ndarray
    """Shape (2, dbn_count), added to the log ratio of each slice."""
    prior: np.ndarray
    persistence: float
    """The probability that the hidden node keeps its value between slices instead of being resampled."""
    clip_labels: list[int]
    """The indices of the DBNs that compete for a clip's label: those that were trained against each other."""
    neutral_below: float
    """A clip is neutral unless one of their mean probabilities reaches this value."""
    signal_evidence: SignalEvidence | None = None


def filter_window(likelihood_ratios: Iterable[Array], prior: Array, persistence: float) -> Array:
    """The posterior of the hidden node in the last slice, given each slice's likelihood ratios, oldest first."""
    belief, resampled_mass = prior, (1 - persistence) * prior
    for ratio in likelihood_ratios:
        prediction = persistence * belief + resampled_mass
        joint = prediction * ratio
        belief = joint / (joint + 1 - prediction)
    return belief


class EmotionModels:
    def __init__(self, tables: EmotionTables, evidence_labels: LabelSet, signal_names: Sequence[str]) -> None:
        self.tables, self._evidence_labels = tables, evidence_labels
        self._quantizer = Quantizer(tables.edges)
        # Marginalizing unknown evidence over its levels gives a likelihood ratio of 1.
        padded_log_ratios = np.pad(tables.log_ratios, ((0, 0), (0, 0), (0, 1), (0, 0)))
        self._log_ratios_by_cell = padded_log_ratios.reshape(2, -1, len(tables.prior))
        self._au_slice = evidence_labels.get_slice("au")
        au_mask = tables.log_ratios[:, self._au_slice].any((0, 2))
        self._required_au_mask = au_mask | ~au_mask.any(0)
        self._get_nan_offsets = functools.lru_cache(64)(self._compute_nan_offsets)
        selected_names = tables.signal_evidence.names if tables.signal_evidence else []
        self.signal_selector = SignalSelector(signal_names, selected_names)

    def mask_unknown(self, values: Array, intensity: Array) -> Array:
        """`values` (dbn_count,), with NaN for each DBN whose AUs are all unknown in `intensity` (au_count,)."""
        nan_offsets = self._get_nan_offsets(np.isnan(intensity).tobytes())
        return values if nan_offsets is None else values + nan_offsets

    def _compute_nan_offsets(self, unknown_pattern: bytes) -> Array | None:
        known_mask = ~np.frombuffer(unknown_pattern, bool) @ self._required_au_mask
        return None if known_mask.all() else np.where(known_mask, 0, np.nan)

    def weigh_evidence(self, evidence: Array, signals: Array, speaking: Array) -> tuple[Array, Array]:
        """The log ratio of each evidence (sample, evidence, dbn), and the total likelihood ratio (sample, dbn).

        A sample is one slice of one face. `evidence` is (sample, evidence),
        `signals` are from `signal_selector`, and `speaking` is 0 or 1.
        """
        contributions = self._log_ratios_by_cell[speaking[:, None], self._quantizer.find_cells(evidence)]
        log_ratios = contributions.sum(1) + self.tables.bias[speaking]
        if continuous := self.tables.signal_evidence:
            signal_terms = np.einsum("ns,nsd->nd", signals, continuous.weights[speaking]) + continuous.bias[speaking]
            combined = continuous.table_scale * log_ratios + signal_terms
            log_ratios = np.where(np.isnan(combined), log_ratios, combined)
        return contributions, np.exp(np.minimum(log_ratios, _MAX_LOG_RATIO))

    def explain_posterior(self, contributions: Array, evidence: Array, dbn_index: int) -> list[str]:
        """The names of the evidence that was present in a window's slices and contributed most to a DBN."""
        weights = (contributions[..., dbn_index] * (evidence >= self.tables.edges[:, 1])).sum(0)
        if not (weights > 0).any():  # the signals decided: rank the faint AUs that the DBN associates with its label
            log_ratios = self.tables.log_ratios[:, self._au_slice, :, dbn_index].mean(0)
            gains = log_ratios[:, -1] - log_ratios[:, 0]
            weights = np.zeros(len(weights))
            weights[self._au_slice] = np.nan_to_num(evidence[-1, self._au_slice]) * gains
        ranking = np.argsort(-weights)[:_MAX_REASON_COUNT].tolist()
        return [self._evidence_labels[index].name for index in ranking if weights[index] > 0]
