"""The contents of an interval file."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple


class Interval(NamedTuple):
    start: float
    end: float
    """Seconds, or inclusive frame numbers if the observation `is_in_frames`. A point has end == start."""
    name: str
    """The label, the BORIS or Observer XT behaviour, or the ELAN tier."""
    values: tuple[str, ...] = ()
    """The intensity, the modifiers, or the text of the ELAN annotation."""
    category: str = ""
    participant: str = ""
    line_number: int = 0
    """0 in a file that is not a table."""


class Tier(NamedTuple):
    name: str
    participant: str = ""


class MediaFile(NamedTuple):
    path: str
    start: float = 0.0
    """The observation time, in seconds, at which the media file's own time is 0."""
    end: float = math.inf
    """Finite if the file is one of several that play in sequence."""


@dataclass
class Observation:
    """The intervals of one recording session."""

    name: str = ""
    intervals: list[Interval] = field(default_factory=list)
    media_files: list[MediaFile] = field(default_factory=list)
    is_tiered: bool = False
    """Whether each interval's `name` is a tier, and its only value an annotation."""
    declared_tiers: list[Tier] = field(default_factory=list)
    """All tiers, including empty ones, for the formats that list them."""
    is_in_frames: bool = False
    time_error: str = ""
    """Why the times cannot be related to a media file; empty if they can."""


class IntervalFile(NamedTuple):
    name: str
    observations: list[Observation]
