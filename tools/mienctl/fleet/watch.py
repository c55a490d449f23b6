"""The live view of `mienctl watch`."""

import signal
import sys
from collections import deque
from contextlib import suppress

import msgspec
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from mien.core.config import MqttSettings
from mien.core.errors import MienError, log_error
from mien.mqtt.event_format import format_event, replace_control_characters
from mien.mqtt.payloads import EventMessage, FacesMessage, FaceValues
from mienctl.fleet.client import FleetClient

_VISIBLE_EVENT_COUNT = 15
_DEDUPLICATION_WINDOW = 2000
_COLUMNS = ("face", "yaw", "pitch", "roll", "speaking", "AUs", "gestures", "emotions and states")


def watch_device(settings: MqttSettings, device: str | None) -> None:
    """Run until interrupted. The session is persistent, so no event is missed while the connection is down."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the session is deleted
    topics = [f"mien/{device or '+'}/{topic}" for topic in ("event/#", "faces")]
    with FleetClient(settings, *topics, is_persistent=True) as client:
        online_devices = [*filter(client.is_online, sorted(client.devices))]
        if not device and len(online_devices) != 1:
            raise MienError(f"name a device: {', '.join(online_devices) or 'none is online'}")
        device = device or online_devices[0]
        if device not in online_devices:
            log_error(f"{device} is offline; waiting for it")
        _show_messages(client, device)


def _show_messages(client: FleetClient, device: str) -> None:
    lines, faces = deque[str](maxlen=_VISIBLE_EVENT_COUNT), list[FaceValues]()
    recent_event_ids = deque[tuple[int, str]](maxlen=_DEDUPLICATION_WINDOW)

    def render_view() -> Group:
        return Group(_build_faces_table(device, faces), *(Text(line, no_wrap=True) for line in tuple(lines)))

    is_terminal = sys.stdout.isatty()
    with Live(console=Console(quiet=not is_terminal), redirect_stdout=False, get_renderable=render_view):
        while True:
            message = client.messages.get()
            with suppress(ValueError):  # another client may publish anything
                if message.topic == f"mien/{device}/faces":
                    faces = msgspec.json.decode(message.payload, type=FacesMessage).faces
                elif message.topic.startswith(f"mien/{device}/"):
                    event = msgspec.json.decode(message.payload, type=EventMessage)
                    if (event.seq, event.boot) not in recent_event_ids:
                        recent_event_ids.append((event.seq, event.boot))
                        lines.append(format_event(event))
                        if not is_terminal:
                            print(lines[-1], flush=True)


def _build_faces_table(device: str, faces: list[FaceValues]) -> Table:
    def format_labels_above(values: dict[str, float | None], threshold: float) -> Text:
        names = " ".join(name for name, value in values.items() if (value or 0) > threshold)
        return Text(replace_control_characters(names))

    table = Table(*_COLUMNS, title=Text(replace_control_characters(device)), expand=True)
    for face in faces:
        table.add_row(
            *(f"{number:.0f}" for number in (face.face, face.yaw, face.pitch, face.roll)),
            "yes" if face.speaking else "",
            format_labels_above(face.aus, 1.5),
            format_labels_above(face.gestures, 0.5),
            format_labels_above(face.emotions | face.states, 0.5),
        )
    return table
