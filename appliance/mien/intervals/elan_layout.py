"""Inferring the columns of ELAN's text export, in which every column but the annotation is optional.

A row is: tier, participant, then begin, end and duration, each in up to four formats, then the annotation.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mien.intervals.times import parse_seconds, parse_timecode

_FORMAT_PATTERNS = {
    "clock": re.compile(r"(\d+:)?\d+:\d\d([.,]\d+)?"),
    "seconds": re.compile(r"\d+([.,]\d+)?"),
    "milliseconds": re.compile(r"\d+"),
    "timecode": re.compile(r"\d+:\d\d:\d\d[:;]\d\d"),
}
"""In the order in which ELAN writes them."""
_FIELD_SETS = ("begin", "end", "duration"), ("begin", "end"), ("begin", "duration")
_TOLERANCE_SECONDS = 0.11
"""A spreadsheet may round a clock time to a tenth of a second."""


class RowLayout(NamedTuple):
    first_time_column: int
    formats: tuple[str, ...]
    fields: tuple[str, ...]

    @property
    def first_value_column(self) -> int:
        return self.first_time_column + len(self.formats) * len(self.fields)

    def parse_bounds(self, row: Sequence[str], timecode_standard: str = "") -> tuple[float, float]:
        """Start and end in seconds."""
        format_index = next(
            (self.formats.index(name) for name in ("milliseconds", "seconds") if name in self.formats), 0
        )
        cells = row[self.first_time_column + format_index :: len(self.formats)]
        start, second = (_parse_time(cell, self.formats[format_index], timecode_standard) for cell in cells[:2])
        return start, second if self.fields[1] == "end" else round(start + second, 6)

    def is_match(self, row: Sequence[str]) -> bool:
        """Whether the row's time cells have these formats, and agree with each other."""
        cells = row[self.first_time_column : self.first_value_column]
        if len(row) < self.first_value_column or not all(
            _FORMAT_PATTERNS[name].fullmatch(cell) for name, cell in zip(itertools.cycle(self.formats), cells)
        ):
            return False
        times = [
            [_parse_time(cell, name, "") for cell in cells[index :: len(self.formats)]]
            for index, name in enumerate(self.formats)
            if name != "timecode"
        ]
        if not times:
            return True
        if any(max(field) - min(field) > _TOLERANCE_SECONDS for field in zip(*times, strict=True)):
            return False
        begin, second, *duration = times[-1]
        tolerance = 0.0015 if self.formats != ("clock",) else _TOLERANCE_SECONDS
        return self.fields[1] != "end" or (
            second >= begin and all(abs(second - begin - d) < tolerance for d in duration)
        )


def generate_layouts(first_time_columns: Sequence[int]) -> Iterator[RowLayout]:
    """Most specific first: more time columns, more leading columns, end before duration, then milliseconds."""
    format_sets = [formats for count in range(1, 5) for formats in itertools.combinations(_FORMAT_PATTERNS, count)]
    layouts = itertools.starmap(RowLayout, itertools.product(first_time_columns, format_sets, _FIELD_SETS))
    yield from sorted(
        layouts,
        key=lambda layout: (
            layout.first_time_column - layout.first_value_column,
            -layout.first_time_column,
            "end" not in layout.fields,
            "milliseconds" not in layout.formats,
        ),
    )


def _parse_time(cell: str, format_name: str, timecode_standard: str) -> float:
    if format_name == "timecode":
        return parse_timecode(cell, timecode_standard)
    return int(cell) / 1000 if format_name == "milliseconds" else parse_seconds(cell)
