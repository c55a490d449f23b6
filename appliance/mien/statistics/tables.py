"""Frames and events as pandas tables."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from mien.api import PathLike
from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.config import load_config
from mien.core.errors import MienError
from mien.core.event_settings import EventSettings
from mien.core.frame_columns import KEY_COLUMNS, ZONE_COLUMN, FrameColumns
from mien.core.tabular import Table
from mien.outputs.event_log import LoggedEvent, read_event_log
from mien.outputs.provenance import is_parquet
from mien.pipeline import read_recordings

EVENT_COLUMNS = [
    "source",
    "face",
    "kind",
    "name",
    "phase",
    "t",
    "onset",
    "duration",
    "probability",
    "intensity",
    "because",
]
_REQUIRED_COLUMNS = ("frame", "time", "face")
_LABEL_COLUMN = re.compile(r"AU\d.*|(gesture|emotion|state|probability|evidence)_.*")


def read_frames(path: PathLike) -> pd.DataFrame:
    """A frames CSV or Parquet file in mien's format. Raises MienError for anything else."""
    try:
        frames = pd.read_parquet(path) if is_parquet(Path(path)) else _read_frames_csv(Path(path))
    except OSError as error:
        raise MienError(f"{path}: cannot be read: {error.strerror or error}") from error
    except ValueError as error:
        raise MienError(f"{path}: cannot be read as frames: {error}") from error
    check_frames(frames, os.fspath(path))
    return frames


def check_frames(frames: pd.DataFrame, name: str = "frames") -> None:
    if missing := [column for column in _REQUIRED_COLUMNS if column not in frames]:
        raise MienError(f"{name}: lacks the columns {', '.join(missing)}")
    if frames[["frame", "time"]].isna().any(axis=None):
        raise MienError(f"{name}: has rows without a frame or a time")
    if frames.duplicated([column for column in ("source", "frame", "face") if column in frames]).any():
        raise MienError(f"{name}: has several rows for one source, frame and face")


def read_events(path: PathLike) -> pd.DataFrame:
    """The JSON lines or Parquet file of `mien analyze --events`, with a row for each start and each end."""
    if not is_parquet(Path(path)):
        return _create_event_table(read_event_log(Path(path)))
    try:
        return pd.read_parquet(path, columns=EVENT_COLUMNS)
    except (OSError, ValueError) as error:
        raise MienError(f"{path}: cannot be read as events: {error}") from error


def detect_events(
    source: pd.DataFrame | PathLike, *, model: PathLike | None = None, config: PathLike | None = None
) -> pd.DataFrame:
    """The events of a video, a frames file or a DataFrame of frames, in the columns of `read_events`.

    `model` is a bundle, and `config` a TOML file with settings for the analysis and the events.
    """
    settings = load_config(Path(config) if config else None, {"model": model and os.fspath(model)})
    bundle = Bundle.load(Path(settings.model) if settings.model else None)
    event_settings = EventSettings(settings.events, settings.expressions, settings.zones)
    return replay_events(source, bundle, settings.analysis, event_settings)


def replay_events(
    source: pd.DataFrame | PathLike, bundle: Bundle, settings: AnalysisSettings, event_settings: EventSettings
) -> pd.DataFrame:
    def generate_events(path: Path) -> Iterator[LoggedEvent]:
        for recording in read_recordings(path, bundle, settings, None, event_settings):
            events = [event for result, _ in recording.results for event in result.events]
            for event in events + recording.temporal_pipeline.close():
                yield LoggedEvent(**event._asdict(), source=recording.source)

    if not isinstance(source, pd.DataFrame) and not is_parquet(Path(source)):
        return _create_event_table(generate_events(Path(source)))
    frames = source if isinstance(source, pd.DataFrame) else read_frames(source)
    check_frames(frames)
    if frames.empty:
        return _create_event_table([])
    with _write_temporary_csv(frames) as (path, source_names):
        events = _create_event_table(generate_events(path))
    return events.assign(source=[source_names[int(code)] for code in events["source"]])


def get_source_names(table: pd.DataFrame) -> pd.Series:
    """The column `source`, with "" where there is none, as in the frames of `Analyzer.frames`."""
    return table["source"].fillna("").astype(str) if "source" in table else pd.Series("", table.index)


@contextmanager
def _write_temporary_csv(frames: pd.DataFrame) -> Iterator[tuple[Path, list[str]]]:
    """Yields the path, and the source names, which the file has as indices."""
    codes, names = pd.factorize(get_source_names(frames))
    table = frames.assign(source=codes, frame=frames["frame"].astype(int), face=frames["face"].astype("Int64"))
    with tempfile.TemporaryDirectory() as directory:
        table.sort_values(["source", "frame"], kind="stable").to_csv(path := Path(directory, "frames.csv"), index=False)
        yield path, [*names]


def _create_event_table(events: Iterable[LoggedEvent]) -> pd.DataFrame:
    table = pd.DataFrame([msgspec.structs.astuple(event) for event in events], columns=LoggedEvent.__struct_fields__)
    table = table[EVENT_COLUMNS].astype(dict.fromkeys(["t", "onset", "duration", "probability", "intensity"], float))
    return table.assign(onset=table["onset"].fillna(table["t"] - table["duration"].fillna(0)))


def _read_frames_csv(path: Path) -> pd.DataFrame:
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        expected = "frame, time and face; convert OpenFace's format with mien analyze FILE -o frames.csv"
        table = Table(str(path), file, lambda keys: keys >= {*_REQUIRED_COLUMNS}, expected)
        names = [re.sub(r"au(?=\d)", "AU", key) for key in table.keys]
        text_columns = [name for name in names if name in (KEY_COLUMNS[0], ZONE_COLUMN)]
        if table.line == 1 and not any(" " in title for title in table.titles):
            try:  # the fast path, for a file as mien wrote it
                types = dict.fromkeys(names, float) | dict.fromkeys(text_columns, str)
                frames = pd.read_csv(path, names=names, skiprows=1, dtype=types, keep_default_na=False, na_values=[""])
                if frames["frame"].notna().all() and isinstance(frames.index, pd.RangeIndex):
                    return frames
            except ValueError:
                pass
        return _parse_table(table, names, text_columns)


def _parse_table(table: Table, names: list[str], text_columns: list[str]) -> pd.DataFrame:
    """Any separator, decimal commas and words for unknown. Columns that a user added are skipped."""
    known_names = {*KEY_COLUMNS, *FrameColumns(Bundle.load().manifest.labels, []).decimals} - {*text_columns}
    is_number = [name in known_names or bool(_LABEL_COLUMN.fullmatch(name)) for name in names]
    numbers, texts = [], []
    for row in table:
        numbers.append(np.array([table.parse_number(cell) for cell, keep in zip(row, is_number, strict=False) if keep]))
        texts.append([row[names.index(name)].strip() or None for name in text_columns])
    number_columns = [name for name, keep in zip(names, is_number, strict=True) if keep]
    return pd.concat(
        [
            pd.DataFrame(texts, columns=text_columns),
            pd.DataFrame(np.reshape(numbers, (-1, len(number_columns))), columns=number_columns),
        ],
        axis=1,
    )
