"""STUDY.csv: a row for each recording."""

import itertools
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from mien.core.errors import MienError
from mien.core.labels import Label
from mien.core.tabular import Table
from mien.intervals.text import read_sheets
from mienctl.labels.coding import Coding, resolve_au_columns
from mienctl.labels.names import HIDDEN, parse_label
from mienctl.labels.participants import RecordingSelector, get_participant_key
from mienctl.labels.reading import LabelReader

_COLUMNS = ("video", "person", "labels", "emotion", "labels2", "face", "neutral", "observation", "subject")
MAX_ROWS = 100_000


@dataclass(frozen=True)
class StudyRow:
    name: str
    video: Path
    person: str
    codings: list[Coding]
    emotion: Label | None
    second_codings: list[Coding]
    face: str
    neutral: Path | None
    covariates: dict[str, str]
    files: list[Path]


@dataclass(frozen=True)
class Study:
    rows: list[StudyRow]
    labels: set[Label]
    """All labels that the first coder's files name."""

    @property
    def files(self) -> list[Path]:
        return [file for row in self.rows for file in row.files]


def read_study(path: Path) -> Study:
    """Also reads every label file, and raises one MienError with all their errors before any video is opened."""
    table = Table(
        str(path), read_sheets(path)[0], lambda keys: {"video", "person"} <= keys, "the columns video and person"
    )
    columns = {name: table.find_column(name) for name in _COLUMNS}
    if columns["labels"] is None and columns["emotion"] is None:
        raise MienError(f"{path}: needs the column labels, the column emotion, or both")
    covariate_columns = {key: i for i, key in enumerate(table.keys) if key and key not in _COLUMNS}
    rows, errors = [], []
    spellings: dict[str, str] = {}
    first_lines: dict[tuple[Path, str], int] = {}
    numbered_rows = [(table.line, cells) for cells in itertools.islice(table, MAX_ROWS + 1)]
    if len(numbered_rows) > MAX_ROWS:
        raise MienError(f"{path}: has more than the limit of {MAX_ROWS} rows")
    people = frozenset(get_participant_key(cells[table.keys.index("person")]) for _, cells in numbered_rows)
    reader = LabelReader()
    for table.line, cells in numbered_rows:
        cells_by_name = {name: "" if index is None else cells[index].strip() for name, index in columns.items()}
        # P01 and p01 are one person, who must not be in both the training and the test set.
        cells_by_name["person"] = spellings.setdefault(
            _get_person_key(cells_by_name["person"]), cells_by_name["person"]
        )
        try:
            row = _parse_row(
                path.parent,
                cells_by_name,
                {key: cells[i].strip() for key, i in covariate_columns.items()},
                reader,
                people,
            )
            if (first_line := first_lines.setdefault((row.video.resolve(), row.face), table.line)) != table.line:
                raise ValueError(f"repeats the recording of line {first_line}; in a group, give each row its face")
            rows.append(row)
        except (ValueError, MienError) as error:
            errors.append(str(table.make_error(str(error))))
    if errors or not rows:
        raise MienError("\n".join(errors) or f"{path}: has no rows")
    resolve_au_columns([coding for row in rows for coding in row.second_codings])
    return Study(rows, resolve_au_columns([coding for row in rows for coding in row.codings]))


def _get_person_key(name: str) -> str:
    key = " ".join(unicodedata.normalize("NFC", name).casefold().split())
    return key.lstrip("0") if key.isdecimal() else key  # spreadsheets drop leading zeros


def _parse_row(
    directory: Path,
    cells_by_name: dict[str, str],
    covariates: dict[str, str],
    reader: LabelReader,
    people: frozenset[str],
) -> StudyRow:
    def resolve_path(cell: str) -> Path:
        # Paths may have Windows separators, and either Unicode normal form.
        forms = [unicodedata.normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD")]
        return next((directory / form for form in (cell, *forms) if (directory / form).exists()), directory / cell)

    for name in ("video", "person"):
        if not cells_by_name[name]:
            raise ValueError(f"has no {name}")
    video = resolve_path(cells_by_name["video"])
    selector = RecordingSelector(
        video, cells_by_name["person"], cells_by_name["observation"], cells_by_name["subject"], people
    )
    files = [
        [resolve_path(part.strip()) for part in cells_by_name[name].split("|") if part.strip()]
        for name in ("labels", "labels2")
    ]
    codings, second_codings = (
        [coding for file in coder for coding in reader.read_codings(file, selector)] for coder in files
    )
    is_unlabelled = cells_by_name["emotion"].lower() in ("", "na", "n/a", "nan", "-")
    emotion = None if is_unlabelled else parse_label(cells_by_name["emotion"], "emotion")
    neutral = resolve_path(cells_by_name["neutral"]) if cells_by_name["neutral"] else None
    emotion = None if emotion == HIDDEN else emotion
    return StudyRow(
        cells_by_name["video"],
        video,
        cells_by_name["person"],
        codings,
        emotion,
        second_codings,
        cells_by_name["face"].lower(),
        neutral,
        covariates,
        [video, *files[0], *files[1]],
    )
