"""A device's MQTT client: its persistent session, incoming requests, and the topics that hold its state."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from paho.mqtt.client import MQTTMessage

from mien.core.config import MqttSettings
from mien.mqtt.client import Connection, MqttClient
from mien.mqtt.payloads import Response

_HOME_ASSISTANT_STATUS = "homeassistant/status"
_SESSION_REPLAY_DELAY = 0.2
"""Seconds allowed for a broker to start sending the messages that it queued for the session."""
_NAME_CONFLICT_EXPIRY = 15.0
_OFFLINE_TIMEOUT = 1.0

log = logging.getLogger(__name__)


class Request(NamedTuple):
    name: str
    payload: bytes
    is_retained: bool
    is_stale: bool
    """It may have been queued by the broker while the device was disconnected."""


class _HealthSender(msgspec.Struct):
    boot: str


class DeviceClient(MqttClient):
    def __init__(self, settings: MqttSettings, device: str, instance_id: str, boot: str) -> None:
        """`instance_id` must be stable across restarts, and differ between devices that share a name."""
        self.prefix = f"mien/{device}/"
        self._availability_topic = f"{self.prefix}availability"
        super().__init__(
            settings, f"mien-{device}-{instance_id}", is_persistent=True, will_topic=self._availability_topic
        )
        self.on_request: Callable[[Request], None] = lambda _request: None
        self.on_state_change: Callable[[], None] = lambda: None
        self.synchronized_connection: Connection | None = None
        """The connection, once the requests that the broker queued for the session have all been handled."""
        self.has_failed = False
        """Whether any connection has failed or been lost."""
        self._boot, self._uses_home_assistant = boot, settings.home_assistant
        self._states: dict[str, tuple[bytes, bool]] = {}
        self._state_lock = threading.Lock()
        self._is_stopping = False
        self._acknowledged_message_count = 0
        self._name_conflict_time = -math.inf

    @property
    def has_name_conflict(self) -> bool:
        return time.monotonic() - self._name_conflict_time < _NAME_CONFLICT_EXPIRY

    def set_state(self, topic: str, payload: bytes, *, retain: bool = True) -> None:
        """Publish now, and again on every connection, because the broker or a subscriber may have lost it."""
        with self._state_lock:
            self._states[topic] = payload, retain
            if connection := self.synchronized_connection:
                connection.publish(topic, payload, retain=retain)

    def respond(self, request_name: str, response: Response) -> None:
        self.publish(f"{self.prefix}response/{request_name}", msgspec.json.encode(response))

    def set_retained_request(self, name: str, payload: bytes) -> None:
        """An empty `payload` deletes the retained request."""
        self.publish(f"{self.prefix}request/{name}", payload, retain=True)

    def fetch_retained_request(self, name: str, on_complete: Callable[[], None]) -> None:
        """Have the broker send the retained request `name`, if there is one, then call `on_complete`."""
        if connection := self.connection:
            connection.subscribe({f"{self.prefix}request/{name}": 0})
            connection.call_after_round_trip(on_complete, f"{self.prefix}request/{name}")

    def close(self) -> None:
        self._is_stopping = True
        if connection := self.connection:  # a clean disconnect sends no will
            is_processed = threading.Event()
            connection.publish(self._availability_topic, b"offline", qos=1, retain=True)
            connection.call_after_round_trip(is_processed.set)
            is_processed.wait(_OFFLINE_TIMEOUT)
        super().close()

    def on_connect(self, connection: Connection) -> None:
        log.info("broker: connected to %s", self.address)
        topics = {f"{self.prefix}request/+": 1, f"{self.prefix}health": 0, self._availability_topic: 0}
        connection.subscribe(topics | ({_HOME_ASSISTANT_STATUS: 0} if self._uses_home_assistant else {}))
        threading.Timer(_SESSION_REPLAY_DELAY * connection.has_session, self._synchronize, [connection]).start()

    def on_error(self, error: str) -> None:
        self.synchronized_connection, self.has_failed = None, True
        if error != self.error:
            log.warning("broker: %s", error)
        self.on_state_change()

    def on_message(self, message: MQTTMessage) -> None:
        self._acknowledged_message_count += message.qos > 0
        is_live = self.synchronized_connection is not None and not message.retain
        if message.topic.startswith(f"{self.prefix}request/"):
            name = message.topic.rpartition("/")[2]
            self.on_request(Request(name, bytes(message.payload), bool(message.retain), not is_live))
        elif not is_live:
            return
        elif message.topic == f"{self.prefix}health":
            with suppress(ValueError):
                if msgspec.json.decode(message.payload, type=_HealthSender).boot != self._boot:
                    self._name_conflict_time = time.monotonic()
        # `offline` is the will of an earlier connection, or of another device with this name.
        elif message.payload == (b"online" if message.topic == _HOME_ASSISTANT_STATUS else b"offline"):
            self._publish_states(self.synchronized_connection)

    def _synchronize(self, connection: Connection) -> None:
        """Repeat round trips until one brings no QoS 1 message: a broker sends its queue one window at a time."""
        message_count = self._acknowledged_message_count

        def finish_round_trip() -> None:
            if self._acknowledged_message_count != message_count:
                self._synchronize(connection)
            else:
                self._publish_states(connection)
                self.on_state_change()

        connection.call_after_round_trip(finish_round_trip)

    def _publish_states(self, connection: Connection | None) -> None:
        with self._state_lock:
            self.synchronized_connection = connection
            if connection and not self._is_stopping:
                for topic, (payload, retain) in self._states.items():
                    connection.publish(topic, payload, retain=retain)
                connection.publish(self._availability_topic, b"online", retain=True)
