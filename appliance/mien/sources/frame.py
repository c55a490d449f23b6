"""The frame type that every source yields."""

from dataclasses import dataclass

from mien.sources.image import Image


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    time: float
    """Stream time in seconds. Never decreases."""
    image: Image
    is_photo: bool = False
    """A photo is searched at more scales, and treated as a held expression."""
