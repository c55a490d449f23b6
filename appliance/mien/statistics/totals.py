"""Running totals of one face's values, by segment. Memory grows with the segments, not with the frames."""

from typing import NamedTuple

import numpy as np

from mien.core.arrays import Array


class Totals(NamedTuple):
    """Over the frames in which each column is known. Every field has shape (bins, columns)."""

    frame_count: Array
    known_time: Array
    total: Array
    square_total: Array
    time_integral: Array
    maximum: Array


class SegmentTotals:
    def __init__(self, column_count: int) -> None:
        self._empty = np.zeros((len(Totals._fields), column_count))
        self._empty[-1] = np.nan
        self._totals: dict[int, Array] = {}

    @property
    def segments(self) -> range:
        """From the first to the last segment that has a frame."""
        return range(min(self._totals), max(self._totals) + 1)

    def __len__(self) -> int:
        return len(self._totals)

    def add_frames(self, segments: Array, durations: Array, values: Array) -> None:
        """`segments` (frames,) is sorted, `durations` (frames,) is in seconds, and `values` is (frames, columns)."""
        starts = np.flatnonzero(np.diff(segments, prepend=segments[0] - 1))
        is_known = np.isfinite(values)
        known_values = np.where(is_known, values, 0)
        terms = (
            is_known * 1.0,
            is_known * durations[:, None],
            known_values,
            known_values**2,
            known_values * durations[:, None],
        )
        totals = np.stack(
            [*(np.add.reduceat(term, starts) for term in terms), np.fmax.reduceat(values, starts)], axis=1
        )
        for segment, new_totals in zip(segments[starts].tolist(), totals, strict=True):
            self._totals[segment] = (
                _combine_totals([self._totals[segment], new_totals]) if segment in self._totals else new_totals
            )

    def compute_totals(self, bin_segments: list[range]) -> Totals:
        rows = [
            _combine_totals([self._empty, *(self._totals[index] for index in segments if index in self._totals)])
            for segments in bin_segments
        ]
        return Totals(*np.stack(rows, axis=1))


def _combine_totals(parts: list[Array]) -> Array:
    stacked = np.array(parts)
    return np.vstack([stacked[:, :-1].sum(0), np.fmax.reduce(stacked[:, -1])])


def divide_known(numerator: Array, denominator: Array) -> Array:
    """NaN where the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))
