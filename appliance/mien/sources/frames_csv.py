"""Reads measurements from a frames CSV in mien's or OpenFace's format."""

import itertools
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from mien.bundle import Manifest
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.measurements import FrameMeasurements
from mien.core.tabular import Table
from mien.sources.frames_csv_rows import Row, RowParser, is_frames_header

_MAX_FRAMES_PER_TIME = 30
"""Rounded times may repeat. More repetitions mean that the time column is invalid."""


def read_measurements(
    path: Path, manifest: Manifest, settings: AnalysisSettings
) -> Iterator[tuple[str, Iterator[FrameMeasurements]]]:
    """The source name and the frames of each recording in the file. Raises MienError at the first invalid row."""
    try:
        with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
            expected = "frame, time and AU or pose columns, as mien or OpenFace write them"
            table = Table(str(path), file, is_frames_header, expected)
            source = None
            for source, rows in itertools.groupby(
                RowParser(table, manifest, settings).parse_rows(), attrgetter("source")
            ):
                yield source, _check_times_advance(table, _group_frames(table, rows))
            if source is None:
                raise MienError(f"{path}: has no rows")
    except OSError as error:
        raise MienError(f"{path}: cannot be read: {error.strerror}") from error


def _group_frames(table: Table, rows: Iterator[Row]) -> Iterator[FrameMeasurements]:
    current: FrameMeasurements | None = None
    try:
        for _, frame in rows:
            if current is None:
                current = frame
            elif frame.frame != current.frame:
                if frame.frame < current.frame or frame.time < current.time:
                    raise table.make_error("goes back in time; sort the rows by source and frame")
                yield current._replace(is_photo=False)
                current = frame._replace(is_photo=False)
            elif frame.faces:
                if any(face.face == frame.faces[0].face for face in current.faces):
                    raise table.make_error(f"repeats face {frame.faces[0].face} in frame {frame.frame}")
                current.faces.extend(frame.faces)
    except MienError:
        if current:
            yield current
        raise
    if current:
        yield current


def _check_times_advance(table: Table, frames: Iterator[FrameMeasurements]) -> Iterator[FrameMeasurements]:
    """Frames that repeat a time are held back until the time advances."""
    held_frames: list[FrameMeasurements] = []
    previous_time, has_advanced = None, False
    for frame in frames:
        if frame.time == previous_time:
            held_frames.append(frame)
            if len(held_frames) >= _MAX_FRAMES_PER_TIME:
                break
        else:
            has_advanced, previous_time = previous_time is not None, frame.time
            yield from (*held_frames, frame)
            held_frames = []
    if len(held_frames) >= (_MAX_FRAMES_PER_TIME if has_advanced else 1):
        raise table.make_error(
            f"the time is still {previous_time:g} after {len(held_frames) + 1} frames; "
            "set the time or timestamp column to the frame number divided by the frame rate"
        )
    yield from held_frames
