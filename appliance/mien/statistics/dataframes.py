"""Statistics from pandas tables of frames and events."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mien import __version__
from mien.api import PathLike
from mien.core.arrays import Array
from mien.core.errors import MienError
from mien.core.tabular import escape_path
from mien.intervals.reader import read_interval_file
from mien.intervals.types import Interval, IntervalFile, Observation
from mien.statistics.bins import BinOptions
from mien.statistics.csv_format import COLUMNS, DECIMALS, INTERVAL_COLUMN, StatisticsBlock
from mien.statistics.metrics import select_input_columns
from mien.statistics.recording import FaceRows, RecordingStatistics, compute_frame_durations, compute_frame_edges
from mien.statistics.tables import check_frames, detect_events, get_source_names

_BLOCK_ROWS = 4096


class AccumulatedRecording(NamedTuple):
    source: str
    frames: pd.DataFrame
    """Its rows, sorted by frame."""
    frame_edges: Array
    statistics: RecordingStatistics


def compute_statistics(
    frames: pd.DataFrame,
    events: pd.DataFrame | None = None,
    *,
    bin_seconds: float | None = None,
    intervals: pd.DataFrame | PathLike | None = None,
) -> pd.DataFrame:
    """The table that `mien analyze --stats` writes.

    `frames` has the columns of a frames CSV. `events` is from `read_events` or `detect_events`; if None, they are
    detected from `frames` with the default bundle and settings. `intervals` is an interval file, or a DataFrame
    with the columns start, end (seconds) and label.
    """
    check_frames(frames)
    options = BinOptions(bin_seconds, _load_intervals(intervals), get_source_names(frames).nunique() > 1)
    recordings = accumulate_recordings(frames, detect_events(frames) if events is None else events, options)
    table = convert_blocks([block for own in recordings for block in own.statistics.compute_blocks(own.frame_edges)])
    table.attrs = frames.attrs | {"mien_version": __version__, "bin_seconds": bin_seconds}
    return table.drop(columns=INTERVAL_COLUMN) if intervals is None else table


def accumulate_recordings(
    frames: pd.DataFrame, events: pd.DataFrame, options: BinOptions
) -> Iterator[AccumulatedRecording]:
    columns = select_input_columns(map(str, frames.columns))
    events_by_source = dict(iter(events.groupby(get_source_names(events).map(escape_path))))
    for source, rows in frames.groupby(get_source_names(frames), sort=False):
        rows = rows if rows["frame"].is_monotonic_increasing else rows.sort_values("frame", kind="stable")
        frame_numbers, first_rows, positions = np.unique(
            rows["frame"].to_numpy(float), return_index=True, return_inverse=True
        )
        edges = compute_frame_edges(frame_numbers, rows["time"].to_numpy(float)[first_rows])
        if ((durations := compute_frame_durations(edges)) < 0).any():
            raise MienError(f"{source or 'frames'}: the time decreases from one frame to the next")
        statistics = RecordingStatistics(source, columns, options)
        face_rows = np.flatnonzero(rows["face"].notna())
        for start in range(0, len(face_rows), _BLOCK_ROWS):
            own = face_rows[start : start + _BLOCK_ROWS]
            values = rows.iloc[own].reindex(columns=["face", *columns]).to_numpy(float, na_value=np.nan)
            own_frames, times = edges[:, positions[own]]
            statistics.add_rows(FaceRows(own_frames, times, durations[positions[own]], values[:, 0], values[:, 1:]))
        if (own_events := events_by_source.get(escape_path(source))) is not None:
            statistics.add_events(own_events.itertuples())
        elif len(face_rows):
            raise MienError(f"{source or 'frames'}: has faces but no events; use the events of the same analysis")
        yield AccumulatedRecording(source, rows, edges, statistics)


def convert_blocks(blocks: list[StatisticsBlock]) -> pd.DataFrame:
    """The long form, including INTERVAL_COLUMN."""
    tables = []
    for block in blocks:
        starts, ends, labels = (np.repeat(column, len(block.metrics)) for column in zip(*block.bins, strict=True))
        names, metrics = (np.tile(column, len(block.bins)) for column in zip(*block.metrics, strict=True))
        values = np.column_stack([*block.metrics.values()]).ravel().round(DECIMALS)
        columns = block.source, block.face, starts, ends, names, metrics, values, labels
        tables.append(pd.DataFrame(dict(zip([*COLUMNS, INTERVAL_COLUMN], columns, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*COLUMNS, INTERVAL_COLUMN])


def _load_intervals(intervals: pd.DataFrame | PathLike | None) -> IntervalFile | None:
    if not isinstance(intervals, pd.DataFrame):
        return None if intervals is None else read_interval_file(Path(intervals))
    if not {"start", "end", "label"} <= {*intervals} or not (intervals["end"] >= intervals["start"]).all():
        raise MienError("intervals: needs the columns start, end and label, with end >= start in every row")
    rows = intervals[["start", "end", "label"]].itertuples(index=False)
    return IntervalFile(
        "intervals", [Observation("", [Interval(float(a), float(b), str(label)) for a, b, label in rows])]
    )
