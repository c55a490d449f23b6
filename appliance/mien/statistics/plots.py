"""Matplotlib figures from pandas tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from mien.core.errors import MienError
from mien.statistics.csv_format import INTERVAL_COLUMN
from mien.statistics.tables import check_frames, get_source_names

_WIDTH_INCHES = 9
_MAX_SERIES_COUNT = 20
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def plot_timeline(frames: pd.DataFrame, columns: Sequence[str] = ("AU12", "AU04", "emotion_joy", "yaw")) -> Figure:
    """One panel for each of `columns` over time, with a line for each face. Untracked frames are gaps."""
    check_frames(frames)
    columns = [columns] if isinstance(columns, str) else columns
    if missing := [column for column in columns if column not in frames]:
        raise MienError(f"frames: lacks the columns {', '.join(missing)}")
    with plt.rc_context(_STYLE):
        figure, panels = plt.subplots(
            len(columns),
            sharex=True,
            squeeze=False,
            figsize=(_WIDTH_INCHES, 0.8 + 1.5 * len(columns)),
            layout="constrained",
        )
        for name, rows in _group_faces(frames):
            rows = rows.sort_values("frame")
            gaps = np.flatnonzero(np.diff(rows["frame"]) > 1) + 1
            for axes, column in zip(panels[:, 0], columns, strict=True):
                times, values = (np.insert(rows[key].to_numpy(float), gaps, np.nan) for key in ("time", column))
                axes.plot(times, values, linewidth=1, label=name)
                axes.set_ylabel(column)
        panels[-1, 0].set_xlabel("seconds")
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False)
    return figure


def plot_statistics(statistics: pd.DataFrame, name: str, metric: str) -> Figure:
    """One statistic for each face: a line over time bins, or bars for intervals, averaged by label, and single bins."""
    selected = statistics[(statistics["name"] == name) & (statistics["metric"] == metric)]
    if selected.empty:
        raise MienError(f"statistics: has no metric {metric!r} for the name {name!r}")
    faces = _group_faces(selected)
    with plt.rc_context(_STYLE):
        figure, axes = plt.subplots(figsize=(_WIDTH_INCHES, 3.5), layout="constrained")
        if INTERVAL_COLUMN in selected:
            means = {face: rows.groupby(INTERVAL_COLUMN, sort=False)["value"].mean() for face, rows in faces}
            pd.DataFrame(means).plot.bar(ax=axes, rot=0)
        elif len(selected) == len(faces):
            axes.bar([face for face, _ in faces], [rows["value"].item() for _, rows in faces])
        else:
            for face, rows in faces:
                axes.plot((rows["bin_start"] + rows["bin_end"]) / 2, rows["value"], "o-", markersize=3, label=face)
            axes.set_xlabel("seconds")
            axes.legend(frameon=False)
        axes.set_ylabel(f"{name}: {metric}")
    return figure


def _group_faces(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    sources = get_source_names(table)
    groups = table.groupby([sources, "face"], sort=False)
    if len(groups) > _MAX_SERIES_COUNT:
        raise MienError(f"the table has {len(groups)} faces; select at most {_MAX_SERIES_COUNT} to plot")
    has_several_sources = sources.nunique() > 1
    return [
        (f"{source + ', ' if has_several_sources else ''}face {int(face)}", rows) for (source, face), rows in groups
    ]
