"""The model card's tables as Markdown."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mien.core.arrays import Array

Row = Sequence[Any]
"""Text, or numbers to round."""


class Table(NamedTuple):
    name: str
    """In the card, the table is between the comments <!-- name --> and <!-- end -->."""
    header: Sequence[str]
    rows: Sequence[Row]

    def to_markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *([*map(_format_cell, row)] for row in self.rows)]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def replace_table(card: str, table: Table) -> tuple[str, bool]:
    """The card with `table` between its comments, and whether it has them."""
    pattern = rf"(<!-- {re.escape(table.name)} -->\n).*?(<!-- end -->)"
    card, count = re.subn(pattern, lambda match: f"{match[1]}{table.to_markdown()}\n{match[2]}", card, flags=re.DOTALL)
    return card, count > 0


def format_fraction(flags: Sequence[Any] | Array) -> str:
    count = np.count_nonzero(flags)
    return f"{count} of {len(flags)} ({count / len(flags):.1%})" if len(flags) else "not measured"


def compute_mean(values: Sequence[Any] | Array) -> float:
    """Of the known values; NaN if there are none."""
    known = np.asarray(values, float)[np.isfinite(values)]
    return float(known.mean()) if len(known) else math.nan


def compute_correlation(reference: Array, values: Array) -> float:
    """Pearson's r. Constant `values` count as 0."""
    return float(np.corrcoef(reference, values)[0, 1]) if np.ptp(values) else 0.0


def _format_cell(value: str | float) -> str:
    return str(value) if isinstance(value, str | int) else "not measured" if np.isnan(value) else f"{value:.2f}"
