"""Published tables of the AUs that make up each emotion and conversational signal."""

import csv
from collections import defaultdict
from pathlib import Path

from mienctl.synthesis.behaviour import AuPattern

_LABEL_ALIASES = {"happy": "joy", "confused": "unsure"}
_AU_SUBSTITUTES = {"AU27": "AU26", "AU43": "AU45"}


def read_published_patterns(data_directory: Path, aus: list[str]) -> dict[str, list[list[AuPattern]]]:
    """By label: for each publication that defines it, its alternative patterns."""
    patterns = defaultdict(list)
    for path in sorted((data_directory / "au-emotion-mappings").glob("*.tsv")):
        if path.name.startswith("JackSchyns"):  # weights, not patterns
            continue
        forms = defaultdict(list)
        with path.open(newline="") as file:
            (_, *columns), *rows = csv.reader(file, delimiter="\t")
        for label, *cells in rows:
            active_aus = {
                _AU_SUBSTITUTES.get(name[:4], name[:4])
                for name, cell in zip(columns, cells, strict=True)
                if float(cell)
            }
            forms[_LABEL_ALIASES.get(label, label)].append(frozenset(active_aus.intersection(aus)))
        for label, alternatives in forms.items():
            patterns[label].append(alternatives)
    return patterns
