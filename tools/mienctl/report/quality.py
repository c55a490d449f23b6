"""Data quality: when a face was untracked, covered or turned away."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mien.core.arrays import Array
from mien.statistics.recording import compute_frame_durations

MAX_YAW, MAX_PITCH = 45, 35
"""Degrees beyond which a face counts as turned away."""
CONDITIONS = ["untracked", "eyes covered", "mouth covered", "turned away"]


class Condition(NamedTuple):
    spans: Array
    """Start and end in seconds, shape (count, 2)."""
    fraction: float
    """Of the recording's duration; NaN if the frames do not say."""


def find_conditions(rows: pd.DataFrame, frame_edges: Array) -> dict[str, Condition]:
    """By name in CONDITIONS, and `speaking`. `rows` are one face's; `frame_edges` is from `compute_frame_edges`."""
    positions = np.searchsorted(frame_edges[0], rows["frame"].to_numpy(float))
    starts = frame_edges[1, positions]
    # A frame ends where the next begins, unless the table lacks the next.
    ends = starts + compute_frame_durations(frame_edges)[positions]
    first_time, last_time = frame_edges[1, [0, -1]]
    columns = rows.reindex(columns=["eyes_visible", "mouth_visible", "yaw", "pitch", "speaking"]).astype(float)
    masks = {
        "eyes covered": (columns["eyes_visible"] < 0.5, "eyes_visible"),
        "mouth covered": (columns["mouth_visible"] < 0.5, "mouth_visible"),
        "turned away": ((columns["yaw"].abs() > MAX_YAW) | (columns["pitch"].abs() > MAX_PITCH), "yaw"),
        "speaking": (columns["speaking"] == 1, "speaking"),
    }

    def create_condition(spans: Array, is_known: bool) -> Condition:
        total = float(np.diff(spans).sum())
        return Condition(spans, total / (last_time - first_time) if is_known and last_time > first_time else np.nan)

    gaps = np.concatenate([[first_time], _merge_spans(starts, ends).ravel(), [last_time]]).reshape(-1, 2)
    return {"untracked": create_condition(gaps[np.diff(gaps)[:, 0] > 1e-6], True)} | {
        name: create_condition(_merge_spans(starts[mask], ends[mask]), columns[column].notna().any())
        for name, (mask, column) in masks.items()
    }


def _merge_spans(starts: Array, ends: Array) -> Array:
    is_break = starts[1:] > ends[:-1] + 1e-6
    return np.column_stack([np.append(starts[:1], starts[1:][is_break]), np.append(ends[:-1][is_break], ends[-1:])])
