"""Parsing the time formats of interval files."""

import math
import re

_TIMECODE = re.compile(r"(\d+):(\d\d):(\d\d)[:;](\d\d)")
_NTSC_FRAME_RATE = 29.97


def parse_seconds(cell: str) -> float:
    """Seconds from a number or [hh:]mm:ss[.fff], with an optional sign and a decimal point or comma."""
    text = cell.strip().replace(",", ".").replace("\u2212", "-")
    parts = text.removeprefix("-").split(":")
    try:
        seconds = sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
    except ValueError:
        seconds = math.nan
    if len(parts) > 3 or not 0 <= seconds < math.inf:
        raise ValueError(f"{cell[:40]!r} is not a time in seconds or hh:mm:ss")
    return -seconds if text.startswith("-") else seconds


def parse_count(cell: str) -> float:
    """A number of milliseconds or frames, in which 1,200 could be either 1.2 or 1200."""
    if re.fullmatch(r"\s*[1-9]\d{0,2}[.,]\d{3}\s*", cell):
        raise ValueError(f"{cell[:40]!r} is ambiguous; write milliseconds and frames without separators")
    return parse_seconds(cell)


def parse_timecode(cell: str, standard: str) -> float:
    """Seconds from SMPTE hh:mm:ss:ff. `standard` names PAL (25 fps), PAL at 50 fps, or NTSC (drop-frame)."""
    match = _TIMECODE.fullmatch(cell.strip())
    if not match:
        raise ValueError(f"{cell[:40]!r} is not a time code hh:mm:ss:ff")
    hours, minutes, seconds, frames = map(int, match.groups())
    total_minutes = 60 * hours + minutes
    if "NTSC" in standard:
        dropped_frames = 2 * (total_minutes - total_minutes // 10)
        return (30 * (60 * total_minutes + seconds) + frames - dropped_frames) / _NTSC_FRAME_RATE
    if "PAL" in standard:
        return 60 * total_minutes + seconds + frames / (50 if "50" in standard else 25)
    raise ValueError(f"the time code {cell!r} does not state its frame rate; export with another time format as well")
