"""Accumulating the statistics of one recording from blocks of frames, and from its events."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mien.core.arrays import Array
from mien.core.errors import MienError, log_error
from mien.statistics import synchrony
from mien.statistics.bins import TIME_TOLERANCE, Bin, BinOptions, Segmentation
from mien.statistics.csv_format import StatisticsBlock
from mien.statistics.metrics import (
    ATTENTION_THRESHOLD,
    DERIVED_COLUMNS,
    HEAD_SPEED,
    POSE_COLUMNS,
    compute_metrics,
    get_label_column,
)
from mien.statistics.totals import SegmentTotals, divide_known

MAX_FACE_BINS = 200_000
SYNCHRONY_SIGNALS = ["AU12", "valence", HEAD_SPEED]
SMILE = "gesture_smile"


class EventFields(Protocol):
    @property
    def t(self) -> float: ...
    @property
    def face(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def phase(self) -> str: ...
    @property
    def onset(self) -> float | None: ...
    @property
    def duration(self) -> float | None: ...


class FaceRows(NamedTuple):
    """Rows of a frames table that have a face, in time order. All but `values` have shape (rows,)."""

    frames: Array
    times: Array
    durations: Array
    """Seconds until the recording's next frame."""
    faces: Array
    values: Array
    """Shape (rows, columns)."""


class _FaceState:
    def __init__(self, column_count: int) -> None:
        self.totals = SegmentTotals(column_count)
        self.last_pose = np.full((1, 2 + len(POSE_COLUMNS)), np.nan)
        """The last row's frame, time and pose."""
        self.signal_blocks: list[Array] = []
        """Each of shape (rows, 1 + signals): the time, then SYNCHRONY_SIGNALS."""

    def get_signals(self) -> Array:
        if len(self.signal_blocks) > 1:
            self.signal_blocks = [np.asfortranarray(np.concatenate(self.signal_blocks))]
        return self.signal_blocks[0]


class RecordingStatistics:
    """`columns` come from `select_input_columns`."""

    def __init__(self, source: str, columns: Sequence[str], options: BinOptions) -> None:
        self._source, self._columns = source, [*columns, *DERIVED_COLUMNS]
        self._segmentation = Segmentation(options, source)
        self._faces: dict[int, _FaceState] = {}
        self._episodes: dict[str, dict[int, list[tuple[float, float]]]] = {}

    def add_rows(self, rows: FaceRows) -> None:
        """`rows.values` has the `columns` that were given on construction."""
        segments = self._segmentation.find_segments(rows.frames, rows.times)
        attention = rows.values[:, self._columns.index("attention")]
        is_attending = np.where(np.isnan(attention), np.nan, attention > ATTENTION_THRESHOLD)
        poses = np.column_stack([rows.frames, rows.times, rows.values[:, [*map(self._columns.index, POSE_COLUMNS)]]])
        order = np.argsort(rows.faces, kind="stable")
        faces, starts = np.unique(rows.faces[order], return_index=True)
        for face, own in zip(faces.astype(int).tolist(), np.split(order, starts[1:]), strict=False):
            state = self._faces.get(face) or self._faces.setdefault(face, _FaceState(len(self._columns)))
            steps = np.diff(poses[own], axis=0, prepend=state.last_pose)
            state.last_pose = poses[own[-1:]]
            speed = divide_known(np.linalg.norm(steps[:, 2:], axis=1), steps[:, 1] * (steps[:, 0] == 1))
            values = np.column_stack([rows.values[own], np.ones(len(own)), speed, is_attending[own]])
            state.totals.add_frames(segments[own], rows.durations[own], values)
            signals = [
                values[:, self._columns.index(name)] if name in self._columns else speed * np.nan
                for name in SYNCHRONY_SIGNALS
            ]
            state.signal_blocks.append(np.column_stack([rows.times[own], *signals]))
        if sum(len(state.totals) for state in self._faces.values()) > MAX_FACE_BINS:
            raise MienError(
                f"{self._source}: has more than the limit of {MAX_FACE_BINS} bins of all faces; use longer bins"
            )

    def add_events(self, events: Iterable[EventFields]) -> None:
        for event in events:
            if event.phase == "end" and event.kind != "face":
                duration = event.duration or 0.0
                onset = event.t - duration if event.onset is None else event.onset
                by_face = self._episodes.setdefault(get_label_column(event.kind, event.name), defaultdict(list))
                by_face[event.face].append((onset, onset + duration))

    def compute_blocks(self, frame_edges: Array) -> list[StatisticsBlock]:
        """Each face's own statistics, then each pair's. `frame_edges` is as in `Segmentation.list_bins`."""
        blocks = {}
        for face, state in sorted(self._faces.items()):
            bins, segments = zip(*self._segmentation.list_bins(state.totals.segments, frame_edges), strict=True)
            episodes = {name: self.get_episodes(face, name) for name in self._episodes}
            metrics = compute_metrics(self._columns, state.totals.compute_totals([*segments]), episodes, bins)
            blocks[face] = StatisticsBlock(self._source, face, [*bins], metrics)
        if self._segmentation.has_intervals and blocks:
            end = frame_edges[1, -1]
            if late_count := sum(time_bin.start >= end > 0 for time_bin in bins):
                log_error(f"{self._source}: ends at {end:g} s, before {late_count} of the {len(bins)} intervals start")
        pair_blocks = [
            block
            for first, second, span in self.generate_pairs()
            for block in self._compute_pair_blocks(first, second, span, blocks[first].bins)
        ]
        return [*blocks.values(), *pair_blocks]

    def get_episodes(self, face: int, name: str) -> Array:
        """Onsets and ends in seconds, shape (count, 2), by onset."""
        return np.reshape(sorted(self._episodes.get(name, {}).get(face, [])), (-1, 2))

    def generate_pairs(self) -> Iterator[tuple[int, int, Bin]]:
        """Faces that are in view together, lower id first, with the span from their first to their last common time."""
        spans = sorted((*state.get_signals()[[0, -1], 0].tolist(), face) for face, state in self._faces.items())
        for index, (_, end, face) in enumerate(spans):
            for start, other_end, other in itertools.islice(spans, index + 1, None):
                if start > end:
                    break
                if min(end, other_end) - start >= synchrony.MIN_OVERLAP_SECONDS:
                    yield min(face, other), max(face, other), Bin(start, min(end, other_end) + 2 * TIME_TOLERANCE)

    def create_correlation(self, first: int, second: int, span: Bin, signal: str) -> synchrony.CrossCorrelation:
        first_signal, second_signal = (self._resample_signal(face, signal, span) for face in (first, second))
        return synchrony.CrossCorrelation(first_signal, second_signal, span.start)

    def _resample_signal(self, face: int, signal: str, span: Bin) -> Array:
        signals = self._faces[face].get_signals()
        return synchrony.resample_signal(signals[:, 0], signals[:, 1 + SYNCHRONY_SIGNALS.index(signal)], *span[:2])

    def _compute_pair_blocks(self, first: int, second: int, span: Bin, bins: list[Bin]) -> Iterator[StatisticsBlock]:
        if not (bins := [time_bin for time_bin in bins if time_bin.start < span.end and time_bin.end > span.start]):
            return
        metrics = {
            (f"synchrony_{signal}_with_face_{second}", metric): values
            for signal in SYNCHRONY_SIGNALS
            for metric, values in self.create_correlation(first, second, span, signal).compute_metrics(bins).items()
        }
        yield StatisticsBlock(self._source, first, bins, metrics)
        for face, responder in ((first, second), (second, first)):
            onsets, responses = (self.get_episodes(own, SMILE)[:, 0] for own in (face, responder))
            onsets, responses = (times[(times >= span.start) & (times < span.end)] for times in (onsets, responses))
            # A smile cannot be scored while the other's mouth is unknown.
            samples = ((onsets - span.start + TIME_TOLERANCE) * synchrony.SAMPLE_RATE).astype(int)
            onsets = onsets[np.isfinite(self._resample_signal(responder, "AU12", span)[samples])]
            results = synchrony.compute_response_metrics(onsets, responses, span, bins)
            metrics = {(f"smile_answered_by_face_{responder}", metric): values for metric, values in results.items()}
            yield StatisticsBlock(self._source, face, bins, metrics)


def compute_frame_edges(frames: Array, times: Array) -> Array:
    """Shape (2, count + 1): distinct frame indices and their times, then the index and time after the last frame.

    The last frame is as long as the one before it.
    """
    last_duration = (times[-1] - times[-2]) / (frames[-1] - frames[-2]) if len(frames) > 1 else 0.0
    return np.array([np.append(frames, frames[-1] + 1), np.append(times, times[-1] + last_duration)])


def compute_frame_durations(frame_edges: Array) -> Array:
    """Seconds, shape (count,). Across frames that are missing from the table, the mean duration of those."""
    frame_steps, time_steps = np.diff(frame_edges)
    return np.asarray(time_steps / frame_steps)
