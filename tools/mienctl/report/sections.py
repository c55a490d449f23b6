"""The contents of the report's section on one recording."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mien.core.arrays import Array
from mien.statistics.bins import Bin
from mien.statistics.dataframes import AccumulatedRecording
from mien.statistics.recording import SYNCHRONY_SIGNALS, RecordingStatistics, compute_frame_durations
from mien.statistics.synchrony import WINDOW_SECONDS
from mienctl.report.quality import CONDITIONS, Condition, find_conditions
from mienctl.report.signals import encode_signals

MAX_TIMELINE_COUNT = 12
MAX_PAIR_COUNT = 15
_MAX_WINDOW_COUNT = 400
_MAX_COLUMN_COUNT = 80

Values = dict[str, dict[str, float]]
"""By name and metric."""


class FaceSection(NamedTuple):
    face: int
    values: Values
    conditions: dict[str, Condition]
    label_names: list[str]
    """The labels with an event, longest total duration first."""


class RecordingSection(NamedTuple):
    source: str
    start: float
    end: float
    frame_count: int
    crowded_frame_count: int
    """Frames with more faces in view than were analysed."""
    faces: list[FaceSection]
    pairs: list[tuple[int, int]]
    plots: dict[str, Any]
    """The data of the timelines and the synchrony plots, for the page's script."""


def build_section(recording: AccumulatedRecording, max_sample_count: int) -> RecordingSection:
    """The timelines together have about `max_sample_count` samples at most."""
    statistics, edges, frames = recording.statistics, recording.frame_edges, recording.frames
    values: dict[int, Values] = {}
    for block in statistics.compute_blocks(edges):
        for (name, metric), value in block.metrics.items():
            values.setdefault(block.face, {}).setdefault(name, {})[metric] = value.item()
    face_rows = {int(face): indices for face, indices in frames.groupby("face").indices.items()}
    longest_faces = sorted(face_rows, key=lambda face: -len(face_rows[face]))[:MAX_TIMELINE_COUNT]
    frame_period = float(np.median(compute_frame_durations(edges))) or 1.0
    frame_span = sum(np.ptp(frames["time"].to_numpy()[face_rows[face]]) / frame_period for face in longest_faces)
    frames_per_sample = max(1, math.ceil(frame_span * _MAX_COLUMN_COUNT / max_sample_count))
    faces, timelines = [], {}
    for face, indices in sorted(face_rows.items()):
        rows = frames.iloc[indices]
        names = [
            name for name, own in values[face].items() if own.get("count", 0) > 0 and "rate" in own and name != "blink"
        ]
        names.sort(key=lambda name: -values[face][name]["duration"])
        faces.append(FaceSection(face, values[face], find_conditions(rows, edges), names))
        if face in longest_faces:
            timelines[face] = {
                **encode_signals(rows, frame_period, frames_per_sample),
                "lanes": _build_lanes(faces[-1], statistics),
            }
    pairs = [pair for pair in statistics.generate_pairs() if pair[0] in longest_faces and pair[1] in longest_faces]
    pairs = sorted(sorted(pairs, key=lambda pair: pair[2].start - pair[2].end)[:MAX_PAIR_COUNT])
    start, end = edges[1, [0, -1]].tolist()
    plots = {
        "range": [start, max(end, start + 0.1)],
        "timelines": timelines,
        "synchrony": {
            f"{first}-{second}": _build_synchrony_plot(statistics, first, second, span) for first, second, span in pairs
        },
    }
    return RecordingSection(
        recording.source,
        start,
        end,
        edges.shape[1] - 1,
        _count_crowded_frames(frames),
        faces,
        [pair[:2] for pair in pairs],
        plots,
    )


def _build_lanes(section: FaceSection, statistics: RecordingStatistics) -> list[dict[str, Any]]:
    """The spans of everything that occurred, except for AUs, which have lines."""
    names = sorted(name for name in section.label_names if not name.startswith("AU"))
    lanes = [
        (name.partition("_")[0], name.partition("_")[2], statistics.get_episodes(section.face, name)) for name in names
    ]
    lanes.append(("gesture", "blink", statistics.get_episodes(section.face, "AU45")))
    lanes.append(("speech", "speaking", section.conditions["speaking"].spans))
    lanes += [("quality", name, section.conditions[name].spans) for name in CONDITIONS]
    return [
        {"kind": kind, "name": name, "spans": _round_values(spans.ravel())} for kind, name, spans in lanes if len(spans)
    ]


def _build_synchrony_plot(statistics: RecordingStatistics, first: int, second: int, span: Bin) -> dict[str, Any]:
    correlation = statistics.create_correlation(first, second, span, SYNCHRONY_SIGNALS[0])
    window_count = int(np.clip((span.end - span.start) // WINDOW_SECONDS, 1, _MAX_WINDOW_COUNT))
    edges = np.linspace(span.start, span.end, window_count + 1)
    windows = np.array([correlation.correlate_bin(Bin(*edges[i : i + 2]))[0][0] for i in range(window_count)])
    return {
        "lags": _round_values(correlation.lags),
        "edges": _round_values(edges),
        "overall": _round_values(correlation.correlate_bin(span)[0][0]),
        "windows": [*map(_round_values, windows.T)],
    }


def _count_crowded_frames(frames: pd.DataFrame) -> int:
    if "face_count" not in frames:
        return 0
    by_frame = frames.groupby("frame")
    return int((by_frame["face_count"].max() > by_frame["face"].count()).sum())


def _round_values(values: Array) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(2).tolist()]
