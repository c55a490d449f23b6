"""The type of every JSON payload. The JSON Schema in the docs is generated from these types.

Fields with a default were added after the first release of schema 1.
"""

import itertools
import secrets
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

if TYPE_CHECKING:
    from mien.core.results import Event

SCHEMA = 1
CameraState = Literal["starting", "ok", "failed", "off"]
EventKey = tuple[int, str, str]
"""Face id, kind and name: equal for a `start` and its `end`."""


class EventMessage(Struct, omit_defaults=True):
    """On event/<kind>/<name>. Every start is followed by its end."""

    schema: int
    device: str
    boot: str
    seq: int
    time: str
    model: str
    t: float
    face: int
    kind: Literal["face", "au", "gesture", "emotion", "state", "attention", "zone", "expression"]
    name: str
    phase: Literal["start", "end"]
    probability: float
    intensity: float | None = None
    duration: float | None = None
    because: list[str] | None = None
    source: str | None = None
    onset: float | None = None
    untracked: list[tuple[float, float]] | None = None
    recovered: bool = False

    @property
    def key(self) -> EventKey:
        return self.face, self.kind, self.name

    @property
    def topic(self) -> str:
        """Relative to mien/<device>/."""
        return f"event/{self.kind}/{self.name}"


class FaceValues(Struct):
    """Null is unknown. A disabled level is empty."""

    face: int
    left: float
    top: float
    width: float
    height: float
    yaw: float
    pitch: float
    roll: float
    speaking: bool | None
    aus: dict[str, float | None]
    gestures: dict[str, float | None]
    emotions: dict[str, float | None]
    states: dict[str, float | None]
    gaze_yaw: float | None = None
    gaze_pitch: float | None = None
    attention: float | None = None
    valence: float | None = None
    arousal: float | None = None
    eyes_visible: float | None = None
    mouth_visible: float | None = None
    zone: str | None = None


class FacesMessage(Struct):
    """On faces, at mqtt.faces_rate. `count` includes a face that is briefly lost. Null is unknown."""

    schema: int
    device: str
    time: str
    t: float
    model: str
    count: int | None
    expression: str | None
    faces: list[FaceValues]
    faces_in_view: int | None = None


class RoomMessage(Struct):
    """On room, retained. `face_count` includes faces beyond analysis.max_faces. Null is unknown."""

    schema: int
    device: str
    time: str
    face_count: int | None
    attention_count: int | None
    valence: float | None
    arousal: float | None
    zones: dict[str, int | None]
    expressions: dict[str, int | None]


class SettingsMessage(Struct):
    """On settings, retained: the tables in effect, and the start threshold of every label."""

    schema: int
    events: dict[str, Any]
    expressions: dict[str, str]
    zones: dict[str, list[float]]
    thresholds: dict[str, float]


class Health(Struct):
    """On health, retained."""

    schema: int
    device: str
    boot: str
    time: str
    version: str
    uptime: float
    camera: CameraState
    camera_error: str | None
    fps: float
    latency_ms: float | None
    throttled: Literal["idle", "hot"] | None
    frames_dropped: int
    events_queued: int
    events_dropped: int
    temperature: float | None
    model: str
    model_slot: Literal["built-in", "configured", "pushed"]
    model_warning: str | None
    software_warning: str | None = None
    storage_warning: str | None = None
    broker_warning: str | None = None
    name_warning: str | None = None
    settings_warning: str | None = None

    def get_warnings(self) -> dict[str, str]:
        """The warnings that are set, by subject: model, software, storage, broker, name or settings."""
        names = [name for name in self.__struct_fields__ if name.endswith("_warning")]
        return {name.removesuffix("_warning"): text for name in names if (text := getattr(self, name))}


class CameraRequest(Struct):
    """On request/camera. The plain words ON and OFF work too."""

    on: bool
    transaction: str | None = None


class SettingsRequest(Struct, forbid_unknown_fields=True):
    """On request/settings: a JSON merge patch. A null table discards that table's earlier patches."""

    events: dict[str, Any] | UnsetType | None = UNSET
    expressions: dict[str, Any] | UnsetType | None = UNSET
    zones: dict[str, Any] | UnsetType | None = UNSET
    transaction: str | None = None


class CalibrateRequest(Struct):
    """On request/calibrate. Any payload that is not a JSON object counts as an empty one."""

    transaction: str | None = None


class UpdateRequest(Struct):
    """On request/update: offers a bundle or a software release, or asks for the progress of its transfer."""

    transaction: str
    size: int
    sha256: str
    signature: str


class RollbackRequest(Struct):
    """On request/rollback. Without a signature it asks for the challenge to sign."""

    transaction: str
    signature: str | None = None
    software: bool = False


class Response(Struct, omit_defaults=True):
    """On response/<x>, for request/<x>."""

    status: Literal["ok", "working", "error"]
    transaction: str | None = None
    error: str | None = None
    offset: int | None = None
    challenge: str | None = None
    model: str | None = None
    version: str | None = None
    settings: SettingsMessage | None = None
    faces: list[int] | None = None


def format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class EventSerializer:
    """Assigns `boot` and `seq` to the events of one run."""

    def __init__(self, device: str) -> None:
        self.device, self.boot = device, secrets.token_hex(8)
        self._sequence_numbers = itertools.count()

    def create_message(self, event: "Event", model: str, source: str | None = None) -> EventMessage:
        header = SCHEMA, self.device, self.boot, next(self._sequence_numbers), format_current_time(), model
        return EventMessage(*header, **event._asdict(), source=source)


def create_recovered_end(start: EventMessage, seq: int, last_stream_time: float) -> EventMessage:
    """The `end` for a `start` that a crash left open. `last_stream_time` is that run's last known `t`, in seconds."""
    duration = round(last_stream_time - (start.t if start.onset is None else start.onset), 6)
    return replace(
        start,
        seq=seq,
        time=format_current_time(),
        t=last_stream_time,
        phase="end",
        probability=0.0,
        duration=duration,
        recovered=True,
    )
