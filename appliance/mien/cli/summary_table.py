"""The summary that `mien analyze` prints on a terminal."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mien.outputs.summary import SummaryRow

MAX_ROW_COUNT = 20
_MIN_AU_FRACTION = 0.05


def print_summary_table(rows: list["SummaryRow"], au_names: list[str], caption: str | None) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table("source", "face", "seconds", "tracked", "emotion", "commonest AUs", caption=caption, box=None)
    for row in rows[:MAX_ROW_COUNT]:
        pairs = zip(row.au_fractions, au_names, strict=True)
        ranking = sorted(((fraction, name) for fraction, name in pairs if fraction > _MIN_AU_FRACTION), reverse=True)
        common_aus = ", ".join(f"{name} {fraction:.0%}" for fraction, name in ranking[:3])
        face = "none" if row.face is None else str(row.face)
        table.add_row(
            row.source, face, f"{row.seconds:.1f}", f"{row.tracked:.0%}", row.emotion or "unknown", common_aus
        )
    Console(markup=False, emoji=False).print(table)
