"""The time bins of statistics: the whole recording, equal lengths, or the user's intervals."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from mien.core.arrays import Array
from mien.core.errors import MienError, log_error
from mien.intervals.selection import select_observation
from mien.intervals.types import IntervalFile, Observation

MIN_BIN_SECONDS = 0.1
TIME_TOLERANCE = 1e-7
"""Seconds. A time this close below a bin's edge is on the edge."""


class Bin(NamedTuple):
    """Seconds; `start` is included and `end` is not."""

    start: float
    end: float
    label: str = ""


@dataclass(frozen=True)
class BinOptions:
    """Without `seconds` or `interval_file`, the whole recording is one bin."""

    seconds: float | None = None
    interval_file: IntervalFile | None = None
    require_match: bool = False
    """Whether an interval file that names one video may be applied to that video only."""

    def __post_init__(self) -> None:
        if self.seconds is not None and not MIN_BIN_SECONDS <= self.seconds < np.inf:
            raise MienError(f"the bin length must be at least {MIN_BIN_SECONDS} s, not {self.seconds}")
        if self.seconds and self.interval_file:
            raise MienError("give either a bin length or intervals, not both")


class Segmentation:
    """Divides one recording into disjoint segments. Every bin is a range of segments, so bins may overlap."""

    def __init__(self, options: BinOptions, source: str) -> None:
        self._seconds, self._is_in_frames = options.seconds, False
        self._intervals: list[Bin] | None = None
        if file := options.interval_file:
            observation = select_observation(file, PurePath(source), require_match=options.require_match)
            self._is_in_frames, self._intervals = observation.is_in_frames, _convert_intervals(file.name, observation)
        self._edges = np.unique([edge for interval in self._intervals or [] for edge in interval[:2]])

    @property
    def has_intervals(self) -> bool:
        return self._intervals is not None

    def find_segments(self, frames: Array, times: Array) -> Array:
        """The segment index of each frame; all shapes are (count,)."""
        if self._seconds:
            return np.floor((times + TIME_TOLERANCE) / self._seconds).astype(int)
        return np.searchsorted(self._edges, (frames if self._is_in_frames else times) + TIME_TOLERANCE, "right")

    def list_bins(self, segments: range, frame_edges: Array) -> list[tuple[Bin, range]]:
        """The bins of a face that was seen in `segments`, each with its own segments.

        `frame_edges` has shape (2, count): the recording's frame indices and their times, then the last frame's end.
        """
        start, end = frame_edges[1, [0, -1]].tolist()
        if self._seconds:
            return [
                (
                    Bin(round(index * self._seconds, 6), round(min((index + 1) * self._seconds, end), 6)),
                    range(index, index + 1),
                )
                for index in segments
            ]
        if self._intervals is None:
            return [(Bin(start, round(end, 6)), range(1))]
        bounds = np.array([interval[:2] for interval in self._intervals])
        times = np.interp(bounds, *frame_edges).round(6) if self._is_in_frames else bounds
        return [
            (Bin(start, end, interval.label), range(*own_segments))
            for interval, (start, end), own_segments in zip(
                self._intervals, times.tolist(), np.searchsorted(self._edges, bounds, "right").tolist(), strict=True
            )
        ]


def _convert_intervals(file_name: str, observation: Observation) -> list[Bin]:
    """An ELAN annotation is labelled with its text, and with its tier where the text alone does not identify it."""
    tier_counts = Counter(values for _, values in {(other.name, other.values) for other in observation.intervals})
    bins = set()
    for interval in observation.intervals:
        label = interval.name
        if observation.is_tiered and interval.values[0] and not re.match(r"au[ _]?\d", label, re.IGNORECASE):
            label = interval.values[0] if tier_counts[interval.values] == 1 else f"{label}: {interval.values[0]}"
        bins.add(Bin(interval.start, interval.end + observation.is_in_frames, label))
    spans = sorted(interval for interval in bins if interval.end > interval.start)
    if not spans:
        raise MienError(f"{file_name}: has no interval with a duration")
    if len(spans) < len(bins):
        log_error(f"{file_name}: ignored {len(bins) - len(spans)} point events, which have no duration")
    return spans
