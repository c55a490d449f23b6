"""A table parser that accepts any common separator, any letter case, title rows and empty rows."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from mien.core.errors import MienError

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 200
_MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "null", "none", "-", "?", "."})
_BOOLEAN_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def normalize_column_name(name: str) -> str:
    """Lower case, with _ for each run of anything but letters and digits."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def escape_cell(cell: str) -> str:
    """Escape a cell that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def escape_path(path: str) -> str:
    """As `escape_cell`, but the result is still a valid path."""
    return path if escape_cell(path) == path else f"./{path}"


class Table:
    def __init__(self, name: str, lines: Iterable[str], is_header: Callable[[set[str]], bool], expected: str) -> None:
        """The header is the first line whose keys satisfy `is_header`; `expected` describes it in the error."""
        self.name, self.line = name, 0
        lines = iter(lines)
        for self.line, line in enumerate(islice(lines, _MAX_TITLE_LINES), 1):
            for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
                cells = next(self._split_lines([line], separator), [])
                self.keys = [normalize_column_name(cell) for cell in cells]
                if is_header(set(self.keys)):
                    self.titles = [cell.strip() for cell in cells]
                    self._rows = self._split_lines(lines, separator)
                    return
        raise MienError(f"{name}: no header with {expected}")

    def __iter__(self) -> Iterator[list[str]]:
        """Non-empty rows, padded to the header's length. `width` is the length before padding."""
        for row in self._rows:
            self.line += 1
            if any(map(str.strip, row)) and (row[0].strip() != self.titles[0] or [*map(str.strip, row)] != self.titles):
                self.width = len(row)
                if any(map(str.strip, row[len(self.keys) :])):
                    raise self.make_error(f"has {len(row)} cells, and the header {len(self.keys)}")
                yield row + [""] * (len(self.keys) - len(row))

    def find_column(self, *keys: str) -> int | None:
        """The index of the first of `keys` that the table has."""
        for key in keys:
            if self.keys.count(key) > 1:
                raise MienError(f"{self.name}: has two columns named {key}")
            if key in self.keys:
                return self.keys.index(key)
        return None

    def parse_number(self, cell: str) -> float:
        """NaN for a missing value. A comma is a decimal separator."""
        text = cell.strip().lower()
        try:
            value = (
                math.nan
                if text in _MISSING_VALUES
                else float(_BOOLEAN_VALUES.get(text, text.replace(",", ".").replace("\u2212", "-")))
            )
        except ValueError:
            value = math.inf
        if math.isinf(value):
            raise self.make_error(f"{cell[:40]!r} is not a number")
        return value

    def parse_integer(self, cell: str) -> int:
        if re.fullmatch(r"\s*\d{1,3}[.,]\d{3}\s*", cell) or not (value := self.parse_number(cell)).is_integer():
            raise self.make_error(f"{cell[:40]!r} is not a whole number; write it without separators")
        return int(value)

    def make_error(self, message: str) -> MienError:
        return MienError(f"{self.name}, line {self.line}: {message}")

    def _split_lines(self, lines: Iterable[str], separator: str) -> Iterator[list[str]]:
        try:
            yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
        except csv.Error as error:
            raise self.make_error(f"cannot be read as a table: {error}") from error
