"""ELAN's tab-delimited and CSV exports of one or several files: a row per annotation, or a column per tier."""

import csv
import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from mien.core.errors import MienError
from mien.core.tabular import normalize_column_name
from mien.intervals.elan_layout import RowLayout, generate_layouts
from mien.intervals.types import Interval, MediaFile, Observation, Tier

_MEDIA_LINE = re.compile(r'"?#(.*) -- offset: (\d+)')
_TIME_TITLE = re.compile(r".+ - (\w+:\S+|ss\.\w+|m?sec|ms|PAL.*|NTSC.*)|(begin|end) time|duration", re.IGNORECASE)
_FIELD_TITLES, _FORMAT_TITLES = ("begin time", "end time", "duration"), ("hh:mm:ss.ms", "ss.msec", "msec")
_DURATION_TITLE = re.compile(r"dur|dauer|duur|varaktighet", re.IGNORECASE)
_FRAME_TITLE = re.compile(r"frames?([ _](number|no|index|id))?|time(stamp|_s| \(s\))?|seconds", re.IGNORECASE)
_ROW_LAYOUTS = [*generate_layouts([0, 1, 2])]
_MAX_PREAMBLE_LINES = 200
_TABLE_COLUMNS = frozenset({"tier", "behavior", "behaviour", "label", "annotation"})


class _Row(NamedTuple):
    line_number: int
    cells: list[str]
    file_name: str
    media_files: list[MediaFile]
    """The last two come from the header lines above the row."""


def parse_elan_text(name: str, lines: list[str]) -> list[Observation] | None:
    """One observation for each exported .eaf file. None if the first row of cells is not an ELAN row or header."""
    for separator in "\t,;":
        first_row = next(_split_rows(lines[:_MAX_PREAMBLE_LINES], separator), None)
        if first_row is None:
            continue
        order = _get_column_order(first_row.cells)
        if _is_tier_header([first_row.cells[index] for index in order]):
            header, *rows = (_reorder_cells(row, order) for row in _split_rows(lines, separator))
            return _parse_rows(name, rows, header.cells)
        if any(layout.is_match(first_row.cells) for layout in _ROW_LAYOUTS):
            return _parse_rows(name, [*_split_rows(lines, separator)], None)
    return None


def _split_rows(lines: list[str], separator: str) -> Iterator[_Row]:
    """Rows of cells, without titles, file names and media information. There are none in a table by frame."""
    file_name, media_files, is_in_header, has_rows = "", list[MediaFile](), False, False
    for line_number, line in enumerate(lines, 1):
        if match := _MEDIA_LINE.match(line):
            media_files = [*(media_files if is_in_header else []), MediaFile(unquote(match[1]), -int(match[2]) / 1000)]
            is_in_header = True
            continue
        cells = _split_cells(line, separator)
        if not has_rows and any(map(_FRAME_TITLE.fullmatch, cells[:2])):
            return
        if cells and _is_eaf_name(cells[0]) and not any(cells[1:]):
            file_name, media_files = cells[0].removeprefix("#"), []
        elif sum(map(bool, cells)) >= 3 or (has_rows and sum(cell[:1].isdecimal() for cell in cells) == 2):
            is_in_header, has_rows = False, True
            yield _Row(line_number, cells, file_name, media_files)


def _split_cells(line: str, separator: str) -> list[str]:
    """ELAN does not quote tab-delimited cells, so there an unbalanced quotation mark is text."""
    if separator == "\t":
        return [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in line.split("\t")]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _is_eaf_name(cell: str) -> bool:
    return cell.lower().endswith(".eaf")


def _get_column_order(titles: list[str]) -> list[int]:
    """ELAN's own order of the columns, which a spreadsheet may have changed. Only English titles can be sorted."""

    def get_rank(index: int) -> tuple[int, int]:
        field, _, suffix = titles[index].lower().partition(" - ")
        if field not in _FIELD_TITLES or not _TIME_TITLE.fullmatch(titles[index]):
            return len(_FIELD_TITLES), 0
        return _FIELD_TITLES.index(field), _FORMAT_TITLES.index(suffix) if suffix in _FORMAT_TITLES else len(
            _FORMAT_TITLES
        )

    is_english = {"begin time", "end time"} <= {title.lower().partition(" - ")[0] for title in titles}
    return sorted(range(len(titles)), key=get_rank) if is_english else [*range(len(titles))]


def _reorder_cells(row: _Row, order: list[int]) -> _Row:
    cells = row.cells + [""] * (len(order) - len(row.cells))
    return row._replace(cells=[cells[index] for index in order] + cells[len(order) :])


def _is_tier_header(cells: list[str]) -> bool:
    """Time titles are localised, but their format suffix is not. Without suffixes, a label column means a table."""
    if len(cells) < 2 or not all(map(_TIME_TITLE.fullmatch, cells[:2])):
        return False
    keys = {*map(normalize_column_name, cells)}
    return "tier" not in keys if " - " in cells[0] else keys.isdisjoint(_TABLE_COLUMNS)


def _find_layout(name: str, rows: list[_Row], layouts: list[RowLayout]) -> RowLayout:
    """The first layout that every row matches. A more specific one that most rows match reveals a damaged row."""
    for layout in layouts:
        if not any(layout.is_match(row.cells) for row in rows[:3]):
            continue
        mismatches = [row for row in rows if not layout.is_match(row.cells)]
        if not mismatches:
            return layout
        is_ambiguous = len(layout.formats) == 1 and (len(layout.fields) == 2 or layout.formats == ("milliseconds",))
        if not is_ambiguous and 2 * len(mismatches) <= len(rows):
            break
    else:
        layout = next((layout for layout in layouts if layout.is_match(rows[0].cells)), layouts[0])
        mismatches = [row for row in rows if not layout.is_match(row.cells)]
    raise MienError(
        f"{name}, line {mismatches[0].line_number}: does not have a valid {', '.join(layout.fields)} time "
        "as in an ELAN export"
    )


def _get_header_layouts(titles: list[str]) -> list[RowLayout]:
    time_count = next((index for index, title in enumerate(titles) if not _TIME_TITLE.fullmatch(title)), len(titles))
    is_in_seconds = "ss." in titles[0].rpartition(" - ")[2][:3]
    return [
        layout
        for layout in generate_layouts([0])
        if layout.first_value_column == time_count
        and (layout.fields[1] == "duration") == bool(_DURATION_TITLE.match(titles[len(layout.formats)]))
        and not (is_in_seconds and layout.formats[0] == "milliseconds")
    ]


def _parse_rows(name: str, rows: list[_Row], titles: list[str] | None) -> list[Observation]:
    """`titles` is the header of an export with a column per tier."""
    rows = [row for row in rows if row.cells != titles]
    layouts = _get_header_layouts(titles) if titles else _ROW_LAYOUTS
    if not layouts:
        raise MienError(f"{name}: needs the begin time, and the end time or the duration")
    layout = _find_layout(name, rows, layouts) if rows else layouts[0]
    first_value = layout.first_value_column
    tier_columns = {
        column: title
        for column, title in enumerate(titles or [])
        if column >= first_value
        and title
        and not any(map(_is_eaf_name, rows[0].cells[column : column + 1] if rows else []))
    }
    declared_tiers = [*map(Tier, tier_columns.values())]
    observations: dict[str, Observation] = {}
    for row in rows:
        cells = row.cells + [""] * (max(first_value + 1, len(titles or [])) - len(row.cells))
        file_name = next(filter(_is_eaf_name, reversed(cells[first_value + 1 :])), row.file_name)
        if file_name not in observations:
            own_media = [*row.media_files, *([MediaFile(file_name)] if file_name else [])]
            observations[file_name] = Observation(PureWindowsPath(file_name).stem, [], own_media, True, declared_tiers)
        try:
            start, end = layout.parse_bounds(cells, titles[0].rpartition(" - ")[2] if titles else "")
        except ValueError as error:
            raise MienError(f"{name}, line {row.line_number}: {error}") from error
        if titles:
            annotations = [(title, "", cells[column]) for column, title in tier_columns.items() if cells[column]]
            if not annotations:  # an annotation without text, whose tier is known only if there is no other
                annotations = [(declared_tiers[0].name if len(declared_tiers) == 1 else "", "", "")]
        else:
            tier, participant, *_ = [*cells[: layout.first_time_column], "", ""]
            annotations = [(tier, participant, cells[first_value])]
        observations[file_name].intervals += [
            Interval(start, end, tier, (value,), "", participant, row.line_number)
            for tier, participant, value in annotations
        ]
    for observation in observations.values():
        _check_media_offset(observation)
    return [*observations.values()] or [Observation(is_tiered=True, declared_tiers=declared_tiers)]


def _check_media_offset(observation: Observation) -> None:
    """An export option adds the master media's offset to all times, and the file does not say whether it was set."""
    offset = -observation.media_files[0].start if observation.media_files else 0.0
    if offset and min(interval.start for interval in observation.intervals) >= offset:
        observation.time_error = (
            f"the media has an offset of {offset:g} s, and an ELAN text export does not say whether its times "
            "include it; use the .eaf file"
        )
