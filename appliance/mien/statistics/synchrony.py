"""Synchrony between two faces, against baselines from shuffled time."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mien.core.arrays import Array
from mien.statistics.bins import TIME_TOLERANCE, Bin
from mien.statistics.metrics import sum_in_bins
from mien.statistics.totals import divide_known

SAMPLE_RATE = 10
WINDOW_SECONDS = 10
MAX_LAG_SECONDS = 2
MIN_OVERLAP_SECONDS = 2
RESPONSE_SECONDS = 1.0
SHUFFLE_COUNT = 99
_MAX_GAP_SECONDS = 0.5
_MIN_BLOCK_COUNT = 2
_MIN_VARIANCE = 1e-5
_CHUNK_SAMPLES = 256


def resample_signal(times: Array, values: Array, start: float, end: float) -> Array:
    """Means at SAMPLE_RATE from `start` to `end` seconds. Gaps up to 0.5 s are interpolated; longer ones are NaN."""
    sample_count = math.floor((end - start + TIME_TOLERANCE) * SAMPLE_RATE) + 1
    own = slice(*np.searchsorted(times, [start - TIME_TOLERANCE, end]))
    is_known = np.isfinite(values[own])
    indices = ((times[own][is_known] - start + TIME_TOLERANCE) * SAMPLE_RATE).astype(int).clip(0, sample_count - 1)
    means = divide_known(
        np.bincount(indices, values[own][is_known], sample_count), np.bincount(indices, None, sample_count)
    )
    known = np.flatnonzero(np.isfinite(means))
    if len(known) < 2:
        return means
    gap_lengths = np.repeat(np.diff(known), np.diff(known))
    short_gaps = known[0] + np.flatnonzero(gap_lengths <= _MAX_GAP_SECONDS * SAMPLE_RATE)
    means[short_gaps] = np.interp(short_gaps, known, means[known])
    return means


class CrossCorrelation:
    """Pearson's r of two signals at each lag, after subtracting their moving means over WINDOW_SECONDS.

    The signals have shape (samples,) at SAMPLE_RATE from `start` seconds, and NaN where unknown. A positive lag
    means that the second follows the first. A shuffle rotates the second signal and permutes blocks of up to
    WINDOW_SECONDS, which keeps its distribution and most of its autocorrelation.
    """

    def __init__(self, first: Array, second: Array, start: float) -> None:
        self._start, self._sample_count = start, len(first)
        self._max_lag = min(MAX_LAG_SECONDS * SAMPLE_RATE, len(first) // 3)
        self.lags = np.arange(-self._max_lag, self._max_lag + 1) / SAMPLE_RATE
        block_count = max(_MIN_BLOCK_COUNT, math.ceil(len(first) / (WINDOW_SECONDS * SAMPLE_RATE)))
        self._block_length = math.ceil(len(first) / block_count)
        padded_length = block_count * self._block_length
        self._first = _compute_powers(first, len(first))
        # A block may wrap around the end, and index -1 is a sample that is unknown.
        powers = _compute_powers(second, padded_length)
        self._second = np.hstack([powers, powers[:, : self._block_length], np.zeros((3, 1), np.float32)])
        rng = np.random.default_rng(0)
        block_starts = np.tile(np.arange(block_count) * self._block_length, (SHUFFLE_COUNT + 1, 1))
        block_starts[1:] = rng.permuted(block_starts[1:], axis=1) + rng.integers(len(first), size=(SHUFFLE_COUNT, 1))
        self._block_starts = block_starts % padded_length

    def correlate_bin(self, time_bin: Bin, shuffle_count: int = 0) -> tuple[Array, float]:
        """r of shape (1 + shuffle_count, lags), unshuffled first; and the seconds for which both are known."""
        first, stop = np.clip(
            np.round((np.array(time_bin[:2]) - self._start) * SAMPLE_RATE).astype(int), 0, self._sample_count
        )
        known_count = float(self._first[0, first:stop] @ self._second[0, first:stop])
        if known_count < MIN_OVERLAP_SECONDS * SAMPLE_RATE:
            return np.full((1 + shuffle_count, len(self.lags)), np.nan), known_count / SAMPLE_RATE
        count, sum_a, sum_aa, sum_b, sum_ab, sum_bb = sum(
            self._sum_products(chunk_start, min(chunk_start + _CHUNK_SAMPLES, stop), shuffle_count)
            for chunk_start in range(first, stop, _CHUNK_SAMPLES)
        ) + np.zeros((6, 1, 1))
        count = np.where(count >= known_count / 2, count, np.nan)
        variances = np.array([sum_aa - sum_a**2 / count, sum_bb - sum_b**2 / count])
        variances[~(variances > _MIN_VARIANCE * count)] = np.nan
        return (sum_ab - sum_a * sum_b / count) / np.sqrt(variances.prod(0)), known_count / SAMPLE_RATE

    def compute_metrics(self, bins: Sequence[Bin]) -> dict[str, Array]:
        """Arrays of shape (bins,): the peak correlation, its lag in seconds, and the baseline of that peak."""
        peaks, lags, known_times = np.full((1 + SHUFFLE_COUNT, len(bins)), np.nan), np.full(len(bins), np.nan), []
        for index, time_bin in enumerate(bins):
            correlations, known_time = self.correlate_bin(time_bin, SHUFFLE_COUNT)
            known_times.append(known_time)
            if np.isfinite(correlations[0]).any():
                peaks[:, index] = np.nan_to_num(np.fmax.reduce(correlations, axis=1)).clip(-1, 1)
                lags[index] = round(self._locate_peak(correlations[0]), 2)
        return {"correlation": peaks[0], "lag": lags, **_summarize_baseline(peaks), "known_time": np.array(known_times)}

    def _sum_products(self, first: int, stop: int, shuffle_count: int) -> Array:
        """The six sums of Pearson's r over the first signal's samples in a range. Shape (6, shuffles, lags)."""
        positions = np.arange(first - self._max_lag, stop + self._max_lag)
        blocks, offsets = np.divmod(positions.clip(0, self._sample_count - 1), self._block_length)
        indices = self._block_starts[: 1 + shuffle_count].take(blocks, axis=1) + offsets
        indices[:, (positions < 0) | (positions >= self._sample_count)] = -1
        padded = np.pad(self._first[:, first:stop], ((0, 0), (2 * self._max_lag,) * 2))
        shifted = np.ascontiguousarray(sliding_window_view(padded, len(self.lags), axis=1)[..., ::-1])
        mask, values, squares = (row.take(indices) for row in self._second)
        return np.concatenate([mask @ shifted, values @ shifted[:2], squares @ shifted[:1]], dtype=float)

    def _locate_peak(self, correlations: Array) -> float:
        """The vertex of the parabola through the maximum and its neighbours."""
        index = int(np.nanargmax(correlations))
        before, peak, after = np.pad(correlations, 1, constant_values=np.nan)[index : index + 3]
        curvature = before - 2 * peak + after
        return float(self.lags[index] + ((before - after) / (2 * curvature * SAMPLE_RATE) if curvature < 0 else 0))


def compute_response_metrics(onsets: Array, response_onsets: Array, span: Bin, bins: Sequence[Bin]) -> dict[str, Array]:
    """The fraction of `onsets` that one of `response_onsets` follows within RESPONSE_SECONDS; shapes (bins,).

    Both are sorted seconds within `span`. The baseline rotates the responses through `span` by random offsets.
    """
    length = span.end - span.start
    responses = np.concatenate([response_onsets, response_onsets + length, [np.inf]])
    offsets = np.random.default_rng(0).uniform(0, length, (SHUFFLE_COUNT, 1))
    times = np.vstack([onsets, span.start + (onsets - span.start + offsets) % length])
    next_responses = responses[np.searchsorted(responses, times + TIME_TOLERANCE)]
    is_answered = next_responses - times <= RESPONSE_SECONDS + TIME_TOLERANCE
    is_answered[0] &= next_responses[0] < span.end
    bounds = np.array([time_bin[:2] for time_bin in bins])
    counts = sum_in_bins(onsets, np.ones(len(onsets)), bounds)
    fractions = divide_known(sum_in_bins(onsets, is_answered, bounds), counts)
    return {"count": counts, "fraction": fractions[0], **_summarize_baseline(fractions)}


def _summarize_baseline(values: Array) -> dict[str, Array]:
    """`values` has shape (1 + shuffles, bins), unshuffled first."""
    p_values = np.where(np.isnan(values[0]), np.nan, (values >= values[0] - 1e-6).mean(0))
    return {
        "baseline": values[1:].mean(0),
        "baseline_high": np.quantile(values[1:], 0.95, axis=0, method="higher"),
        "p": p_values,
    }


def _compute_powers(signal: Array, length: int) -> Array:
    """Shape (3, length): 1, x and x squared of the detrended signal where it is known, and 0 elsewhere."""
    is_known = np.isfinite(signal)
    half_window = WINDOW_SECONDS * SAMPLE_RATE // 2
    totals, counts = (
        np.convolve(series, np.ones(2 * half_window + 1))[half_window:-half_window]
        for series in (np.nan_to_num(signal), is_known)
    )
    detrended = np.nan_to_num(signal - divide_known(totals, counts))
    return np.pad([is_known, detrended, detrended**2], ((0, 0), (0, length - len(signal)))).astype(np.float32)
