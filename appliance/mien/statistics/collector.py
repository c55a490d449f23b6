"""Feeding the pipeline's results to the statistics, in blocks."""

import array

import numpy as np

from mien.core.arrays import Array
from mien.core.frame_columns import FrameColumns
from mien.core.results import Event, FrameResult
from mien.statistics.bins import BinOptions
from mien.statistics.csv_format import StatisticsBlock
from mien.statistics.metrics import select_input_columns
from mien.statistics.recording import FaceRows, RecordingStatistics, compute_frame_durations, compute_frame_edges

_BLOCK_ROWS = 1024


class StatisticsCollector:
    """The statistics of one recording, from the values that its frames CSV has. Raises MienError for bad intervals."""

    def __init__(self, source: str, columns: FrameColumns, options: BinOptions) -> None:
        names, self._columns = select_input_columns(columns.decimals), columns
        self._column_indices = [*map([*columns.decimals].index, names)]
        self._scales = 10.0 ** np.array([columns.decimals[name] for name in names])
        self._statistics = RecordingStatistics(source, names, options)
        self._frames, self._times = array.array("d"), array.array("d")
        self._pending_keys: list[tuple[int, int]] = []
        """The index into `_frames`, and the face id, of each pending row."""
        self._pending_values: list[Array] = []

    def add_result(self, result: FrameResult) -> None:
        position = len(self._frames)
        self._frames.append(result.frame)
        self._times.append(result.time)
        if len(self._pending_keys) >= _BLOCK_ROWS:  # only now is the last pending frame's duration known
            self._flush_rows()
        for face in result.faces:
            self._pending_keys.append((position, face.measurement.face))
            self._pending_values.append(self._columns.get_values(result, face))
        if result.events:
            self._statistics.add_events(result.events)

    def compute_blocks(self, final_events: list[Event]) -> list[StatisticsBlock]:
        """`final_events` are those that closing the pipeline gave."""
        if not self._frames:
            return []
        self._flush_rows()
        self._statistics.add_events(final_events)
        return self._statistics.compute_blocks(compute_frame_edges(np.array(self._frames), np.array(self._times)))

    def _flush_rows(self) -> None:
        if not self._pending_keys:
            return
        positions, faces = np.array(self._pending_keys).T
        values = np.rint(np.array(self._pending_values)[:, self._column_indices] * self._scales) / self._scales
        self._pending_keys, self._pending_values = [], []
        first = max(positions[0] - 1, 0)
        edges = compute_frame_edges(np.array(self._frames[first:]), np.array(self._times[first:]))
        frames, times = edges[:, positions - first]
        self._statistics.add_rows(
            FaceRows(frames, times, compute_frame_durations(edges)[positions - first], faces, values)
        )
