"""The lines of a text file or a spreadsheet."""

import csv
import io
from pathlib import Path

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from mien.core.errors import MienError

MAX_FILE_BYTES = 256 << 20
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_file_bytes(path: Path) -> bytes:
    """Raises MienError if the file is unreadable or larger than MAX_FILE_BYTES."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise MienError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise MienError(f"{path}: cannot be read: {error.strerror}") from error


def read_sheets(path: Path) -> list[list[str]]:
    """The lines of each worksheet as tab-separated text. A text file is one sheet."""
    data = read_file_bytes(path)
    if path.suffix.lower() in _SPREADSHEET_SUFFIXES:
        return [_split_lines(text) for text in _convert_workbook(path, data)] or [[]]
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None:
        raise MienError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    return [_split_lines(str(match))]


def _split_lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _convert_workbook(path: Path, data: bytes) -> list[str]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in workbook.sheet_names
        ]
    except CalamineError as error:
        raise MienError(f"{path}: cannot be read as a spreadsheet: {error}") from error
    texts = []
    for rows in sheets:
        text = io.StringIO(newline="")
        csv.writer(text, delimiter="\t").writerows(map(_format_cell, row) for row in rows)
        texts.append(text.getvalue())
    return texts


def _format_cell(cell: object) -> object:
    """Spreadsheets store every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
