"""mienctl's MQTT client, and the device states that it has received."""

import queue
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import msgspec
from paho.mqtt.client import MQTTMessage

from mien.core.config import MqttSettings
from mien.core.errors import MienError
from mien.mqtt.client import Connection, MqttClient
from mien.mqtt.payloads import Health, Response

_CONNECT_TIMEOUT = 10.0
_RETAINED_QUIET_PERIOD = 0.25
_MAX_BUFFERED_MESSAGES = 10_000


@dataclass
class DeviceState:
    is_online: bool = False
    health: Health | None = None


class FleetClient(MqttClient):
    """A context manager. On entry it is connected and has received the devices' retained state."""

    def __init__(self, settings: MqttSettings, *topics: str, is_persistent: bool = False) -> None:
        """Responses on `topics` go to their transaction's queue, and other messages to `messages`."""
        super().__init__(settings, f"mienctl-{secrets.token_hex(6)}", is_persistent=is_persistent)
        self._settings = settings
        self.devices: dict[str, DeviceState] = {}
        self.messages = queue.Queue[MQTTMessage](_MAX_BUFFERED_MESSAGES)
        self._topics = ["mien/+/availability", "mien/+/health", *topics]
        self._response_queues: dict[tuple[str, str], queue.SimpleQueue[Response]] = {}
        self._last_new_device_time = 0.0

    def __enter__(self) -> Self:
        self.connect(_CONNECT_TIMEOUT)
        # MQTT has no marker for the last retained message.
        self._last_new_device_time = time.monotonic()
        while (delay := self._last_new_device_time + _RETAINED_QUIET_PERIOD - time.monotonic()) > 0:
            time.sleep(delay)
        return self

    def __exit__(self, *_: object) -> None:
        was_connected = self.connection is not None
        self.close()
        if self.is_persistent and was_connected:
            with suppress(MienError):  # a clean connection with the same client id deletes the session
                client = MqttClient(self._settings, self.client_id)
                client.connect(_CONNECT_TIMEOUT)
                client.close()

    def is_online(self, device: str) -> bool:
        return not self.error and self.devices.get(device, DeviceState()).is_online

    def open_transaction(self, device: str) -> tuple[str, "queue.SimpleQueue[Response]"]:
        transaction = secrets.token_hex(8)
        return transaction, self._response_queues.setdefault((device, transaction), queue.SimpleQueue())

    def send_request(self, device: str, name: str, payload: bytes) -> None:
        """At most once; callers retry."""
        self.publish(f"mien/{device}/request/{name}", payload)

    def on_connect(self, connection: Connection) -> None:
        connection.subscribe(dict.fromkeys(self._topics, 1))

    def on_message(self, message: MQTTMessage) -> None:
        _, name, topic = message.topic.split("/", 2)
        with suppress(ValueError):
            if topic in ("availability", "health"):
                if name not in self.devices:
                    self._last_new_device_time = time.monotonic()
                device = self.devices.setdefault(name, DeviceState())
                if topic == "health":
                    device.health = msgspec.json.decode(message.payload, type=Health)
                else:
                    device.is_online = message.payload == b"online"
            elif topic.startswith("response/"):
                response = msgspec.json.decode(message.payload, type=Response)
                if responses := self._response_queues.get((name, response.transaction or "")):
                    responses.put(response)
            else:
                self.messages.put(message)  # blocking leaves further messages queued in the broker
