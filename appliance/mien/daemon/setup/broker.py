"""Configuration of the built-in Mosquitto: TLS on the network, clear text only on loopback, and three accounts."""

import os
import secrets
import shutil
import ssl
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from mien.core.atomic_write import write_bytes_atomically
from mien.core.config import BuiltInBrokerSettings
from mien.core.errors import MienError
from mien.daemon.setup.certificates import KeyPair

DEVICE_USERNAME, SUBSCRIBER_USERNAME = "device", "subscriber"
_QUEUE_CONFIG = Path(__file__).with_name("mien-queues.conf")
_LISTENER_CONFIG = """\
allow_anonymous false
password_file {directory}/mien.passwords
acl_file {directory}/mien.acl

listener 1883 127.0.0.1

listener 8883
certfile {directory}/mien.pem
keyfile {directory}/mien.key
"""
_ACL = """\
user {device}
topic readwrite mien/#
topic readwrite homeassistant/#

user {subscriber}
topic read mien/#
topic read homeassistant/#

user {admin}
topic read #
topic write mien/+/request/+
topic write homeassistant/#
"""
_MDNS_SERVICE = """\
<?xml version="1.0"?>
<service-group>
  <name>mien {host_name}</name>
  <service><type>_secure-mqtt._tcp</type><port>8883</port></service>
</service-group>
"""


def validate_accounts(settings: BuiltInBrokerSettings) -> None:
    username = settings.admin_username
    if username in (DEVICE_USERNAME, SUBSCRIBER_USERNAME):
        raise MienError(f"the user name {username} is reserved for another account of the built-in broker")
    texts = (username, settings.admin_password or "", settings.subscriber_password or "")
    if not username or ":" in username or any(not text.isprintable() or text != text.strip() for text in texts):
        raise MienError(
            "the built-in broker takes no colon in a user name, and no control characters "
            "or leading or trailing spaces in a user name or password"
        )


def validate_server_certificate(cert_file: str, key_file: str | None) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise MienError(f"built_in_broker.cert_file and key_file: are not a matching PEM pair: {error}") from error


class BuiltInBroker:
    def __init__(self, root: Path) -> None:
        etc = root.absolute() / "etc"
        self.is_managed = (etc / "systemd/system/mosquitto.service.d/mien.conf").exists()
        """False if the installer found a Mosquitto already there, which is then left alone."""
        self._directory = etc / "mosquitto"
        self._listener_path = self._directory / "conf.d/mien.conf"
        self._disabled_marker_path = etc / "mien/outside-broker"
        self._mdns_path = etc / "avahi/services/mien.service"

    @property
    def has_accounts(self) -> bool:
        return self._listener_path.exists()

    def disable(self) -> None:
        self.restrict_to_loopback()
        write_bytes_atomically(self._disabled_marker_path, b"")

    def restrict_to_loopback(self) -> None:
        """Mosquitto without a configured listener accepts anonymous clients, on loopback only."""
        for path in (self._listener_path, self._mdns_path, self._disabled_marker_path, *self._directory.glob("mien.*")):
            path.unlink(missing_ok=True)

    def open_to_network(self, settings: BuiltInBrokerSettings, server: KeyPair, host_name: str) -> str:
        """Return the password of the device's account, which never leaves the device."""
        device_password = secrets.token_urlsafe(18)
        passwords = {
            DEVICE_USERNAME: device_password,
            SUBSCRIBER_USERNAME: settings.subscriber_password,
            settings.admin_username: settings.admin_password,
        }
        acl = _ACL.format(device=DEVICE_USERNAME, subscriber=SUBSCRIBER_USERNAME, admin=settings.admin_username)
        private_files = {
            "mien.passwords": _hash_passwords({name: password for name, password in passwords.items() if password}),
            "mien.acl": acl.encode(),
            "mien.pem": server.certificate,
            "mien.key": server.private_key,
        }
        self.restrict_to_loopback()
        for name, data in private_files.items():
            write_bytes_atomically(self._directory / name, data)
            if os.geteuid() == 0:
                with suppress(LookupError):  # --root names another system, and this one has no such user
                    shutil.chown(self._directory / name, "mosquitto", "mosquitto")
        write_bytes_atomically(self._listener_path.with_name(_QUEUE_CONFIG.name), _QUEUE_CONFIG.read_bytes(), 0o644)
        write_bytes_atomically(self._listener_path, _LISTENER_CONFIG.format(directory=self._directory).encode(), 0o644)
        write_bytes_atomically(self._mdns_path, _MDNS_SERVICE.format(host_name=host_name[:58]).encode(), 0o644)
        return device_password


def _hash_passwords(passwords: dict[str, str]) -> bytes:
    """Passes them in a file, because any user can read a command line."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "passwords")
        write_bytes_atomically(path, "".join(f"{name}:{password}\n" for name, password in passwords.items()).encode())
        subprocess.run(["mosquitto_passwd", "-U", path], check=True, capture_output=True)
        return path.read_bytes()
