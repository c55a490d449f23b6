"""The frames CSV: one row per face per frame."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mien.bundle import Manifest
from mien.core.frame_columns import KEY_COLUMNS, ZONE_COLUMN, FrameColumns
from mien.core.results import FrameResult
from mien.core.tabular import escape_path
from mien.outputs.number_format import format_cells

_LABEL_COLUMN = re.compile(r"AU\d+\w*|(gesture|emotion|state|probability|evidence)_[\w-]+")


def format_csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


@functools.lru_cache(1)
def format_source_cell(source: str) -> str:
    return format_csv_line([escape_path(source)])[:-1]


class FramesFormat:
    def __init__(self, manifest: Manifest) -> None:
        self._columns = FrameColumns(manifest.labels, manifest.signals)
        self.header = format_csv_line([*KEY_COLUMNS, *self._columns.decimals])
        self._decimals = np.array([*self._columns.decimals.values()])
        self._zone_index = [*self._columns.decimals].index(ZONE_COLUMN)
        self._empty_cells = "," * len(self._decimals)

    def format_rows(self, source: str, results: Sequence[FrameResult]) -> str:
        """The rows of consecutive frames. The cost per row is lowest for some tens of frames."""
        values = [self._columns.get_values(result, face) for result in results for face in result.faces]
        face_cells = iter(format_cells(np.array(values), self._decimals) if values else ())
        source_cell, rows = format_source_cell(source), []
        for result in results:
            keys = f"{source_cell},{result.frame},{result.time},"
            for face in result.faces:
                rows.append(f"{keys}{face.measurement.face}{self._insert_zone(next(face_cells), face.zone)}\n")
            if not result.faces:
                rows.append(f"{keys}{self._empty_cells}\n")
        return "".join(rows)

    def _insert_zone(self, text: str, zone: str | None) -> str:
        if not zone:
            return text
        cells = text.split(",")
        cells[self._zone_index + 1] = zone
        return ",".join(cells)

    def is_own_output(self, path: Path) -> bool:
        """Whether `path` is a frames CSV of any bundle, without columns that a user has added."""
        with path.open(encoding="utf-8", errors="replace") as file:
            names = file.readline(1 << 16).rstrip("\n").split(",")
        return names[:5] == [*KEY_COLUMNS, "left"] and all(
            name in self._columns.decimals or _LABEL_COLUMN.fullmatch(name) for name in names[5:]
        )
