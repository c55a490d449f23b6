"""The config section [analysis]."""

from typing import Annotated

from msgspec import Meta, Struct


class AnalysisSettings(Struct, frozen=True):
    max_faces: Annotated[int, Meta(ge=1, le=32)] = 4
    aus: bool = True
    shoulders: bool = True
    gestures: bool = True
    emotions: bool = True
    states: bool = True
