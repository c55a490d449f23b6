import getpass
import json
import selectors
import socket
import subprocess
import threading
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support import TIMEOUT, find_program, wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    def __init__(self, directory, settings="allow_anonymous true", port=None):
        """With `port`, `settings` define the listeners."""
        self.port, self._subscribers = port or find_free_port(), []
        self.url = f"mqtt://127.0.0.1:{self.port}"
        directory.mkdir(exist_ok=True)
        lines = [f"user {getpass.getuser()}", "persistence true", f"persistence_location {directory}/"]
        lines += [] if "max_packet_size" in settings else ["max_packet_size 2000000"]
        lines += [] if port else [f"listener {self.port} 127.0.0.1"]
        self._config_path = directory / "mosquitto.conf"
        self._config_path.write_text("\n".join([*lines, settings, ""]))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for subscriber in self._subscribers:
            subscriber.client.disconnect()
        self.process.kill()
        self.process.wait()

    def start(self):
        self.process = subprocess.Popen([find_program("mosquitto"), "-c", self._config_path], stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def subscribe(self, topic="#", **options):
        self._subscribers.append(Subscriber(topic, f"test-{len(self._subscribers)}", **{"port": self.port} | options))
        return self._subscribers[-1]


class Subscriber:
    """A client with a persistent session."""

    def __init__(self, topic, client_id, port, account=None, ca_file=None):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session=False)
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = lambda *_: self.client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        if account:
            self.client.username_pw_set(*account)
        if ca_file:
            self.client.tls_set(ca_file)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(TIMEOUT)

    def publish(self, topic, payload, qos=1, retain=False):
        self.client.publish(topic, payload, qos, retain).wait_for_publish(TIMEOUT)

    def send_request(self, name, payload, device="hall", **options):
        """Return the next final response."""
        topic = f"/{device}/response/{name}"
        count = len(self.get_json(topic))
        self.publish(
            f"mien/{device}/request/{name}",
            payload if isinstance(payload, str | bytes) else json.dumps(payload),
            **options,
        )
        return wait_until(lambda: [r for r in self.get_json(topic)[count:] if r["status"] != "working"])[0]

    def get_payloads(self, topic_part):
        return [message.payload for message in list(self.messages) if topic_part in message.topic]

    def get_json(self, topic_part):
        return [json.loads(payload) for payload in self.get_payloads(topic_part)]

    def get_events(self):
        """In order of first arrival, without the duplicates that QoS 1 allows, which must be identical."""
        events = {}
        for event in self.get_json("/event/"):
            assert events.setdefault((event["boot"], event["seq"]), event) == event
        return list(events.values())

    def wait_for_event(self, name, phase="start"):
        return wait_until(lambda: [e for e in self.get_events() if (e["name"], e["phase"]) == (name, phase)])[0]

    def wait_for_more_events(self, count=3):
        expected_count = len(self.get_events()) + count
        wait_until(lambda: len(self.get_events()) >= expected_count)

    def wait_for_state(self, topic, device="hall", **expected):
        """Wait until the latest message has the `expected` fields. A callable is a predicate on its field."""

        def find_match():
            for state in self.get_json(f"mien/{device}/{topic}")[-1:]:
                if all(
                    value(state[key]) if callable(value) else state[key] == value for key, value in expected.items()
                ):
                    return state
            return None

        return wait_until(find_match)

    def wait_for_availability(self, state, device="hall"):
        wait_until(lambda: self.get_payloads(f"/{device}/availability")[-1:] == [state.encode()])


class FaultyProxy:
    """A TCP proxy to a port on loopback, which can discard traffic and drop its connections."""

    def __init__(self, port):
        self._server, self._port = socket.create_server(("127.0.0.1", 0)), port
        self.port = self._server.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.is_discarding = self.is_refusing = False
        self.discarded_event_count = self.drop_count = 0
        self.forwarded = bytearray()
        self.drop_after_bytes = float("inf")
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def drop_connections(self):
        self.drop_count += 1
        self.is_discarding = False

    def _accept_connections(self):
        while True:
            threading.Thread(target=self._forward, args=[self._server.accept()[0]], daemon=True).start()

    def _forward(self, client):
        drop_count = self.drop_count
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._port)) as server,
            selectors.DefaultSelector() as selector,
        ):
            selector.register(client, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, client)
            while drop_count == self.drop_count and not self.is_refusing:
                for key, _ in selector.select(0.05):
                    if not (data := key.fileobj.recv(65536)):
                        return
                    if self.is_discarding or drop_count != self.drop_count:
                        self.discarded_event_count += data.count(b"/event/")
                        continue
                    key.data.sendall(data)
                    self.forwarded += data
                    if len(self.forwarded) > self.drop_after_bytes:
                        self.drop_after_bytes = float("inf")
                        self.drop_connections()
