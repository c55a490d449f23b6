"""Choosing the reader for a label file."""

import functools
import re
from pathlib import Path

from mien.core.errors import MienError
from mien.core.tabular import Table
from mien.intervals.reader import EXPECTED_COLUMNS, is_eaf, parse_interval_sheets, read_interval_file
from mien.intervals.text import read_sheets
from mien.intervals.types import IntervalFile
from mienctl.labels import corpora
from mienctl.labels.coding import Coding, FrameCoding
from mienctl.labels.frames import FRAME_KEYS, TIME_KEYS, read_frame_table
from mienctl.labels.intervals import create_interval_coding
from mienctl.labels.participants import RecordingSelector

_EXPECTED_HEADER = f"frame or time and a column for each label, or with {EXPECTED_COLUMNS}"


class LabelReader:
    """Reads a study's label files. A file that many rows share, as a BORIS project's export is, is parsed once."""

    def __init__(self) -> None:
        self._parse_file = functools.lru_cache(4)(_parse_file)

    def read_codings(self, path: Path, selector: RecordingSelector) -> list[Coding]:
        """A directory, as DISFA has for each person, gives a coding for each of its files."""
        paths = [path]
        if path.is_dir():
            paths = sorted(file for file in path.iterdir() if file.is_file() and not _is_auxiliary(file))
        if not paths:
            raise MienError(f"{path}: holds no label files")
        return [
            create_interval_coding(parsed, selector) if isinstance(parsed, IntervalFile) else parsed
            for parsed in map(self._parse_file, paths)
        ]


def _is_auxiliary(path: Path) -> bool:
    """Hidden files, Excel's lock files, and ELAN's preferences and backups."""
    return path.name.startswith((".", "~$")) or bool(re.search(r"\.(pfsx|eaf\.\d+)$", path.name))


def _parse_file(path: Path) -> IntervalFile | FrameCoding:
    if is_eaf(path):
        return read_interval_file(path)
    sheets = read_sheets(path)
    try:
        return (
            _parse_corpus_file(path, sheets[0])
            or parse_interval_sheets(str(path), sheets)
            or read_frame_table(Table(str(path), sheets[0], _is_frame_header, _EXPECTED_HEADER))
        )
    except (ValueError, IndexError) as error:
        raise MienError(f"{path}: cannot be read as labels: {error}") from error


def _parse_corpus_file(path: Path, lines: list[str]) -> FrameCoding | None:
    name, first_line = path.name.lower(), next((line.strip() for line in lines if line.strip(" \t\r\n,;")), "")
    if name.endswith("_facs.txt"):
        return corpora.read_ck(path, lines)
    if name.endswith(".dat"):
        return corpora.read_gemep(path, lines)
    if re.fullmatch(r'("?\d+"?[,;\s]+){9,}"?\d+"?', first_line):
        return corpora.read_bp4d(path, lines)
    if (au := corpora.parse_au_from_path(path)) and re.fullmatch(r"(\d+|\S+\.\w{3})[,;\s]+\d", first_line):
        return corpora.read_single_au(path, lines, au)
    return None


def _is_frame_header(keys: set[str]) -> bool:
    return len(keys - {""}) > 1 and not keys.isdisjoint(FRAME_KEYS + TIME_KEYS)
