"""An MQTT client that reconnects on its own thread and describes its connection errors."""

import queue
import socket
import ssl
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from mien.core.broker_address import BrokerAddress
from mien.core.config import MqttSettings
from mien.core.errors import MienError

_KEEPALIVE_SECONDS = 10
_RETRY_DELAY = 1.0
_CLOSE_TIMEOUT = 1.0
_UNUSED_TOPIC = "mien/round-trip"


class Connection:
    """One network connection. Unacknowledged messages are discarded with it, and never resent by paho."""

    def __init__(self, paho_client: Client) -> None:
        self.paho_client = paho_client
        self.has_session = False
        """Whether the broker resumed a persistent session."""
        self.error: str | None = None
        self.is_accepted = False
        self.on_acknowledgement: Callable[[int], None] = lambda _message_id: None
        self._round_trip_callbacks: deque[Callable[[], None]] = deque()
        self._round_trip_lock = threading.Lock()
        paho_client.on_publish = lambda _client, _data, message_id, *_: self.on_acknowledgement(message_id)
        paho_client.on_unsubscribe = lambda *_: self._round_trip_callbacks.popleft()()

    def publish(self, topic: str, payload: bytes, qos: int = 0, *, retain: bool = False) -> int:
        """Return the message id. Thread-safe."""
        return self.paho_client.publish(topic, payload, qos, retain).mid

    def subscribe(self, qos_by_topic: dict[str, int]) -> None:
        self.paho_client.subscribe(list(qos_by_topic.items()))

    def call_after_round_trip(self, callback: Callable[[], None], unsubscribe_topic: str = _UNUSED_TOPIC) -> None:
        """Call `callback` on the network thread once the broker has processed everything sent so far.

        UNSUBSCRIBE is the only acknowledged packet that needs no permission and has no side effect.
        """
        with self._round_trip_lock:
            self._round_trip_callbacks.append(callback)
            self.paho_client.unsubscribe(unsubscribe_topic)


class MqttClient:
    """Subclasses override the `on_` methods, which run on the network thread."""

    def __init__(
        self, settings: MqttSettings, client_id: str, *, is_persistent: bool = False, will_topic: str | None = None
    ) -> None:
        """`is_persistent` keeps the session between connections. `will_topic` gets a retained `offline`."""
        self.address = BrokerAddress.parse(settings.broker)
        self.connection: Connection | None = None
        self.error: str | None = None
        """Why the last connection failed or ended. None while connected, and before the first attempt ends."""
        self.client_id, self.is_persistent, self._will_topic = client_id, is_persistent, will_topic
        self._credentials = settings.get_credentials()
        self._tls_context = _create_tls_context(settings) if self.address.uses_tls else None
        self._first_errors = queue.Queue[str | None](1)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._reconnect_until_closed, name="mqtt", daemon=True)

    def on_connect(self, connection: Connection) -> None:
        pass

    def on_message(self, message: MQTTMessage) -> None:
        pass

    def on_error(self, error: str) -> None:
        """Called after each failed or lost connection, before `self.error` is updated."""

    def start(self) -> None:
        self._thread.start()

    def connect(self, timeout: float) -> None:
        """Start, and wait until the broker has processed what `on_connect` sent. Raises MienError on a failure."""
        self.start()
        try:
            error = self._first_errors.get(timeout=timeout)
        except queue.Empty:
            error = f"{self.address} does not respond; check that the port is MQTT's"
        if error:
            self.close()
            raise MienError(f"the broker {error}")

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """At QoS 0; discarded while disconnected."""
        if connection := self.connection:
            connection.publish(topic, payload, retain=retain)

    def close(self) -> None:
        self._closing.set()
        if connection := self.connection:
            connection.paho_client.disconnect()
            self._thread.join(_CLOSE_TIMEOUT)

    def _reconnect_until_closed(self) -> None:
        while not self._closing.is_set():
            error = f"{self.address} {self._run_connection()}"
            self.connection = None
            if not self._closing.is_set():
                self.on_error(error)
                self.error = error
                self._report_result(error)
                self._closing.wait(_RETRY_DELAY)

    def _report_result(self, error: str | None) -> None:
        with suppress(queue.Full):
            self._first_errors.put_nowait(error)

    def _run_connection(self) -> str:
        """Return the reason why the connection failed or ended."""
        connection = self._create_connection()
        paho_client = connection.paho_client
        try:
            paho_client.connect(self.address.host, self.address.port, _KEEPALIVE_SECONDS)
            while paho_client.loop() == MQTTErrorCode.MQTT_ERR_SUCCESS:
                if self._closing.is_set() and not self.connection:
                    break
        except OSError as error:
            return _describe_socket_error(error)
        except Exception as error:  # paho raises assorted types for bytes that are not MQTT
            return f"sent an invalid packet ({type(error).__name__}); check that the port is MQTT's"
        if connection.is_accepted:
            return "closed the connection"
        return connection.error or (
            "closed the connection immediately; check whether it requires TLS (mqtts://) or a client certificate"
        )

    def _create_connection(self) -> Connection:
        paho_client = Client(CallbackAPIVersion.VERSION2, self.client_id, clean_session=not self.is_persistent)
        connection = Connection(paho_client)

        def handle_connack(_client: Client, _data: Any, flags: Any, reason: ReasonCode, _properties: Any) -> None:
            if reason.is_failure:
                connection.error = f"refused the connection ({reason}); check the user name and password"
                return
            connection.is_accepted, connection.has_session = True, flags.session_present
            self.connection, self.error = connection, None
            self.on_connect(connection)
            connection.call_after_round_trip(lambda: self._report_result(None))

        paho_client.on_connect = handle_connack
        paho_client.on_message = lambda _client, _data, message: self.on_message(message)
        paho_client.on_socket_open = _disable_nagle
        # With this callback set, paho writes to the socket only from `loop`, so any thread may publish.
        paho_client.on_socket_register_write = lambda *_: None
        paho_client.suppress_exceptions = True  # an error in a callback must not end the connection
        paho_client.max_inflight_messages = 0  # callers limit their own window
        username, password = self._credentials
        if username:
            paho_client.username_pw_set(username, password)
        if self._tls_context:
            paho_client.tls_set_context(self._tls_context)
        if self._will_topic:
            paho_client.will_set(self._will_topic, "offline", qos=1, retain=True)
        return connection


def _create_tls_context(settings: MqttSettings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if settings.ca_file:
            context.load_verify_locations(settings.ca_file)
        else:
            context.load_default_certs()
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except (OSError, ValueError) as error:
        raise MienError(f"mqtt.ca_file, cert_file or key_file: is not PEM without a password: {error}") from error
    return context


def _disable_nagle(_client: Client, _data: Any, sock: Any) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _describe_socket_error(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message}); check the CA file and the host name"
    if isinstance(error, ssl.SSLError):
        return f"failed the TLS handshake ({error.reason}); check the port and the client certificate"
    return f"cannot be reached ({error.strerror or error}); check the address, and that the broker is running"
