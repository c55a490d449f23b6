"""Reading the events file that `mien analyze --events` writes."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from mien.core.errors import MienError


class LoggedEvent(msgspec.Struct):
    """The fields of an event that describe the recording. Times are stream times in seconds."""

    t: float
    face: int
    kind: str
    name: str
    phase: str
    probability: float
    source: str | None = None
    device: str = ""
    model: str = ""
    onset: float | None = None
    intensity: float | None = None
    duration: float | None = None
    because: list[str] | None = None
    untracked: list[tuple[float, float]] | None = None


def read_event_log(path: Path) -> Iterator[LoggedEvent]:
    try:
        with path.open("rb") as file:
            for line_number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield msgspec.json.decode(line, type=LoggedEvent)
                except ValueError as error:
                    raise MienError(
                        f"{path}, line {line_number}: is not an event from mien analyze --events: {error}"
                    ) from error
    except OSError as error:
        raise MienError(f"{path}: cannot be read: {error.strerror}") from error
