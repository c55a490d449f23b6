"""Choosing the parser for an interval file."""

from pathlib import Path

from mien.core.errors import MienError
from mien.core.tabular import Table
from mien.intervals.eaf import parse_eaf
from mien.intervals.elan_text import parse_elan_text
from mien.intervals.tables import is_interval_header, parse_interval_table
from mien.intervals.text import read_file_bytes, read_sheets
from mien.intervals.types import IntervalFile

EXPECTED_COLUMNS = "start, end and label"


def is_eaf(path: Path) -> bool:
    return path.suffix.lower() == ".eaf"


def read_interval_file(path: Path) -> IntervalFile:
    """Raises MienError, with the line if there is one, for a file in no supported format."""
    if is_eaf(path):
        return IntervalFile(str(path), [parse_eaf(str(path), read_file_bytes(path))])
    if interval_file := parse_interval_sheets(str(path), read_sheets(path)):
        return interval_file
    raise MienError(f"{path}: is not an ELAN, BORIS or Observer XT export, and has no header with {EXPECTED_COLUMNS}")


def parse_interval_sheets(name: str, sheets: list[list[str]]) -> IntervalFile | None:
    """None if the first sheet holds no intervals. Later sheets count if they hold other observations, as in BORIS."""
    tables = [_find_table(name, lines) for lines in sheets]
    try:
        if elan_observations := parse_elan_text(name, sheets[0]):
            return IntervalFile(name, elan_observations)
    except MienError:
        if not tables[0]:  # otherwise a title line above the header resembled an ELAN row
            raise
    if not tables[0]:
        return None
    observations = parse_interval_table(tables[0], sheets[0][: tables[0].line])
    for table, lines in zip(tables[1:], sheets[1:], strict=True):
        if table and "observation_id" in table.keys:
            names = {observation.name for observation in observations}
            observations += [
                other for other in parse_interval_table(table, lines[: table.line]) if other.name not in names
            ]
    return IntervalFile(name, observations)


def _find_table(name: str, lines: list[str]) -> Table | None:
    try:
        return Table(name, lines, is_interval_header, EXPECTED_COLUMNS)
    except MienError:
        return None
