"""The statistics of a recording, and their long-form CSV."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mien.core.atomic_write import match_file_start
from mien.core.tabular import escape_cell, escape_path
from mien.outputs.frames import format_csv_line
from mien.statistics.bins import Bin
from mien.statistics.metrics import Metrics

COLUMNS = ["source", "face", "bin_start", "bin_end", "name", "metric", "value"]
INTERVAL_COLUMN = "interval"
DECIMALS = 6
is_statistics_file = match_file_start(",".join(COLUMNS).encode() + rb"(,interval)?\n")


class StatisticsBlock(NamedTuple):
    """Some of one face's statistics, in each of `bins`."""

    source: str
    face: int
    bins: list[Bin]
    metrics: Metrics

    def format_rows(self, *, has_intervals: bool) -> Iterator[str]:
        """The CSV text of each bin."""
        keys = [f"{name},{metric}," for name, metric in self.metrics]
        for time_bin, values in zip(self.bins, np.column_stack([*self.metrics.values()]), strict=True):
            prefix = format_csv_line([escape_path(self.source), self.face, time_bin.start, time_bin.end, ""])[:-1]
            suffix = format_csv_line(["", escape_cell(time_bin.label)]) if has_intervals else "\n"
            numbers = (",".join(["%.12g"] * len(keys)) % tuple((values.round(DECIMALS) + 0).tolist())).replace(
                "nan", ""
            )
            yield prefix + (suffix + prefix).join(map(str.__add__, keys, numbers.split(","))) + suffix


def format_header(*, has_intervals: bool) -> str:
    return format_csv_line([*COLUMNS, *[INTERVAL_COLUMN] * has_intervals])
