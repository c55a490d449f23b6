"""A plain table with a row for each frame and a column for each label."""

import functools
import math
import re
from collections.abc import Callable

import numpy as np

from mien.core.arrays import Array
from mien.core.errors import MienError, log_error
from mien.core.labels import Label
from mien.core.tabular import Table
from mienctl.labels.coding import FrameCoding
from mienctl.labels.names import (
    CODED,
    HIDDEN,
    UNKNOWN_CODE,
    is_hidden_marker,
    parse_action_units,
    parse_grade,
    parse_kind,
    parse_label,
)

FRAME_KEYS = ("frame", "frames", "frame_number", "frame_no", "frame_index", "frame_id")
TIME_KEYS = ("time", "timestamp", "seconds", "time_s")
_METADATA_KEYS = frozenset(
    {
        *FRAME_KEYS,
        *TIME_KEYS,
        *"source video face face_id person participant subject coder speaking success confidence notes comment".split(),
        "",
    }
)
_PRESENCE_COLUMN, _INTENSITY_COLUMN = (
    re.compile(r"(.*\d)_(on|c|present|presence|occ)"),
    re.compile(r"(.*\d)_(r|int|intensity|level)"),
)


def read_frame_table(table: Table) -> FrameCoding:
    frame_column = table.find_column(*FRAME_KEYS)
    position_column = table.find_column(*TIME_KEYS) if frame_column is None else frame_column
    assert position_column is not None
    line_numbers, rows = [], []
    for row in table:
        line_numbers.append(table.line)
        rows.append(row)
    if not rows:
        raise MienError(f"{table.name}: has no rows")

    def parse_column(column: int, parse_cell: Callable[[str], float]) -> Array:
        values: dict[str, float] = {}
        for table.line, row in zip(line_numbers, rows, strict=True):
            if row[column] not in values:
                values[row[column]] = parse_cell(row[column])
        return np.array([values[row[column]] for row in rows], float)

    def parse_code(cell: str, max_code: int) -> float:
        if not math.isnan(level := parse_grade(cell)) and level <= max_code:
            return level
        if is_hidden_marker(cell) or (value := table.parse_number(cell)) == UNKNOWN_CODE:
            return math.nan
        if not (0 <= value <= max_code or math.isnan(value)):
            valid_codes = "0 to 5 or A to E" if max_code > 1 else "0 or 1"
            raise table.make_error(f"{cell!r} is not a code; use {valid_codes}, and 9 or nothing for unknown")
        return value

    positions = parse_column(position_column, table.parse_integer if frame_column is not None else table.parse_number)
    if np.isnan(positions).any() or len(np.unique(positions)) < len(positions):
        raise MienError(
            f"{table.name}: each row needs a {table.keys[position_column]} of its own; give each face its own file"
        )
    is_openface = "timestamp" in table.keys and not {"success", "confidence"}.isdisjoint(table.keys)
    coding = FrameCoding(table.name, positions, "seconds" if frame_column is None else 1 if is_openface else None)
    if (success_column := table.find_column("success")) is not None:
        coding.hidden_mask = parse_column(success_column, table.parse_number) == 0
    for column, (key, title) in enumerate(zip(table.keys, table.titles, strict=True)):
        presence, intensity = _PRESENCE_COLUMN.fullmatch(key), _INTENSITY_COLUMN.fullmatch(key)
        suffixed = presence or intensity
        if key in _METADATA_KEYS or _is_measurement(key, table.keys) or (is_openface and not re.match(r"au_?\d", key)):
            continue
        if units := parse_action_units(suffixed[1] if suffixed else title):
            columns = coding.present if presence else coding.levels if intensity else coding.ambiguous
            if units[0][0] in columns:
                raise MienError(f"{table.name}: has two columns for {units[0][0].name}")
            columns[units[0][0]] = parse_column(column, functools.partial(parse_code, max_code=1 if presence else 5))
        elif kind := parse_kind(title):
            _add_name_column(coding, kind, [row[column] for row in rows])
        else:
            try:
                _add_binary_column(coding, parse_label(title), parse_column(column, lambda cell: parse_code(cell, 1)))
            except (MienError, ValueError):
                if parse_kind(key.partition("_")[0]) or is_hidden_marker(key) or re.search(r"(^|_)au_?\d", key):
                    raise
                log_error(f"{table.name}: column {title!r} is not a label of 0 and 1, and is ignored")
    return coding


def _is_measurement(key: str, keys: list[str]) -> bool:
    """Whether the column is one of a frames CSV's that hold no label, or one side of an AU that has its own column."""
    if side_match := re.fullmatch(r"(au\d+)_(left|right)", key):
        return side_match[1] in keys
    return key.startswith(("probability_au", "evidence_")) or (
        "source" in keys and "yaw" in keys and not re.match(r"au\d|(gesture|emotion|state)_", key)
    )


def _add_binary_column(coding: FrameCoding, label: Label, values: Array) -> None:
    if label in (HIDDEN, CODED):
        hidden_mask = values == 1 if label == HIDDEN else values != 1
        coding.hidden_mask = hidden_mask if coding.hidden_mask is None else coding.hidden_mask | hidden_mask
    else:
        coding.present[label] = values


def _add_name_column(coding: FrameCoding, kind: str, cells: list[str]) -> None:
    """A column with a label name in each cell. An empty cell is not coded."""
    labels = {cell: parse_label(cell, kind) if any(map(str.isalnum, cell)) else HIDDEN for cell in set(cells)}
    for label in set(labels.values()) - {HIDDEN}:
        coding.present[label] = np.array(
            [math.nan if labels[cell] == HIDDEN else labels[cell] == label for cell in cells]
        )
    coding.exhaustive_kinds |= {kind}
