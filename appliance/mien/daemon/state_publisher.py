"""The topics that describe the current state: faces, room, settings and Home Assistant's discovery."""

import math
import time

import msgspec

from mien.bundle import Manifest
from mien.core.config import Config
from mien.core.results import FrameResult
from mien.daemon.live_settings import LiveSettings
from mien.mqtt.device_client import DeviceClient
from mien.mqtt.faces_payload import ActiveLabels, build_face_values, build_room_message, select_expression
from mien.mqtt.home_assistant import HomeAssistantDiscovery
from mien.mqtt.payloads import SCHEMA, FacesMessage, RoomMessage, format_current_time

_ROOM_EVENT_KINDS = ("face", "attention", "zone", "expression")


class StatePublisher:
    def __init__(self, config: Config, client: DeviceClient, settings: LiveSettings) -> None:
        self._config, self._client, self._settings = config, client, settings
        self._discovery = HomeAssistantDiscovery(config.device, config.analysis)
        self._period = 1 / (config.mqtt.faces_rate or 1)
        self._due_time = -math.inf
        self._face_count = 0
        self._room: RoomMessage | None = None

    def is_due(self, result: FrameResult) -> bool:
        return time.monotonic() >= self._due_time or any(event.kind in _ROOM_EVENT_KINDS for event in result.events)

    def publish_settings(self) -> None:
        if self._config.mqtt.home_assistant:
            self._client.set_state(self._discovery.topic, self._discovery.build_payload(self._settings.rules))
        self._client.set_state(f"{self._client.prefix}settings", msgspec.json.encode(self._settings.build_message()))

    def publish_faces(self, result: FrameResult, manifest: Manifest, active_labels: ActiveLabels | None) -> None:
        """Publish room if it has changed, and faces if it is due. `active_labels` is None without a camera."""
        config, now = self._config, time.monotonic()
        faces = [build_face_values(face, manifest, config.analysis) for face in result.faces]
        # A face that is briefly lost still counts, but not twice if it returns with a new id.
        self._face_count = max(len(faces), min(self._face_count, len(active_labels or ())))
        count = None if active_labels is None else self._face_count
        faces_in_view = None if count is None else max(count, result.face_count)
        room = build_room_message(config.device, faces_in_view, faces, active_labels or {}, self._settings.rules)
        if room != self._room:
            self._room = room
            payload = msgspec.json.encode(msgspec.structs.replace(room, time=format_current_time()))
            self._client.set_state(f"{self._client.prefix}room", payload)
        if now < self._due_time and count is not None:
            return
        if count is not None:
            self._due_time = max(self._due_time + self._period, now + self._period / 2)
        if config.mqtt.faces_rate:
            expression = select_expression(faces, active_labels or {})
            header = SCHEMA, config.device, format_current_time(), result.time, manifest.version
            payload = msgspec.json.encode(FacesMessage(*header, count, expression, faces, faces_in_view))
            self._client.set_state(f"{self._client.prefix}faces", payload, retain=False)
