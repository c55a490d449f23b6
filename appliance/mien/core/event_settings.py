"""The user's event settings: the config sections [events.<label>], [expressions] and [zones]."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_EXPRESSION_LENGTH = 500
MAX_SECONDS = 86_400

Name = Annotated[str, Meta(pattern=r"^\w[\w-]{0,63}\Z")]
"""Safe as a column name and as an MQTT topic level."""
Fraction = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Zone = tuple[Fraction, Fraction, Fraction, Fraction]
"""Left, top, right and bottom, as fractions of the frame."""


class EventRule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """None keeps the label's default."""

    threshold: Fraction | None = None
    """The probability above which the event starts."""
    min_duration: Seconds | None = None
    """How long the probability must stay above `threshold` before the start."""
    cooldown: Seconds | None = None
    """The minimum time from an end to the next start, for one face."""
    enabled: bool | None = None


class EventSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Label names and expressions are checked against a bundle by `mien.events.rules.EventRules`."""

    events: Annotated[dict[Name, EventRule], Meta(max_length=1024)] = {}
    expressions: Annotated[dict[Name, Annotated[str, Meta(max_length=MAX_EXPRESSION_LENGTH)]], Meta(max_length=64)] = {}
    zones: Annotated[dict[Name, Zone], Meta(max_length=32)] = {}


DEFAULT_EVENT_SETTINGS = EventSettings()
