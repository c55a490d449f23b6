"""`mien demo`: the daemon, a broker and a subscriber, in one process and on loopback."""

import asyncio
import logging
import socket
import tempfile
import threading
from collections.abc import Callable

import msgspec
from amqtt.broker import Broker
from paho.mqtt.client import MQTTMessage

from mien.core.config import CameraSettings, Config, MqttSettings
from mien.core.errors import MienError
from mien.daemon.camera_switch import find_off_reason
from mien.daemon.service import Service
from mien.mqtt.client import Connection, MqttClient
from mien.mqtt.payloads import EventMessage

EVENT_TOPICS = "mien/demo/event/#"
_AVAILABILITY_TOPIC = "mien/demo/availability"


class _DemoSubscriber(MqttClient):
    def __init__(self, settings: MqttSettings, on_event: Callable[[EventMessage], None], service: Service) -> None:
        super().__init__(settings, "demo-subscriber")
        self._on_event, self._service = on_event, service
        self.device_offline = threading.Event()

    def on_connect(self, connection: Connection) -> None:
        connection.subscribe({EVENT_TOPICS: 1, _AVAILABILITY_TOPIC: 1})

    def on_message(self, message: MQTTMessage) -> None:
        if message.topic != _AVAILABILITY_TOPIC:
            try:
                self._on_event(msgspec.json.decode(message.payload, type=EventMessage))
            except BrokenPipeError:
                self._service.stop()
        elif message.payload == b"offline":
            self.device_offline.set()


def run_demo(source: str, on_start: Callable[[str], None], on_event: Callable[[EventMessage], None]) -> None:
    """`on_start` receives the broker's URL."""
    camera = CameraSettings(source)
    if reason := find_off_reason(Config("demo", camera=camera)):
        raise MienError(f"the camera {reason}")
    mqtt = MqttSettings(f"mqtt://127.0.0.1:{_start_broker()}", home_assistant=False)
    with tempfile.TemporaryDirectory() as state_directory:
        service = Service(Config("demo", state_directory, camera=camera, mqtt=mqtt))
        on_start(mqtt.broker)
        subscriber = _DemoSubscriber(mqtt, on_event, service)
        subscriber.connect(timeout=30)
        service.run()
        subscriber.device_offline.wait(2)


def _start_broker() -> int:
    """Return its port."""
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    started = threading.Event()

    async def serve_forever() -> None:
        listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        await Broker({"listeners": listeners, "plugins": plugins}).start()
        started.set()
        await asyncio.Future()

    threading.Thread(target=lambda: asyncio.run(serve_forever()), daemon=True).start()
    if not started.wait(30):
        raise MienError(f"the demo's broker did not start on port {port}")
    return port
