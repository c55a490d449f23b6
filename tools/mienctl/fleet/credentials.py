"""A built-in broker's certificate authority and accounts, kept on the administrator's machine.

Provisioning the same device again reuses them, so that its clients keep working.
"""

import secrets
from pathlib import Path
from typing import NamedTuple

from mien.core.atomic_write import write_bytes_atomically
from mien.core.config import BuiltInBrokerSettings, FlatSettings, encode_settings, read_settings
from mien.core.errors import MienError
from mien.daemon.setup.boot_settings import make_paths_relative
from mien.daemon.setup.broker import SUBSCRIBER_USERNAME, validate_accounts
from mien.daemon.setup.certificates import (
    KeyPair,
    create_authority,
    create_server_certificate,
    read_certificate_hosts,
)

AUTHORITY_FILE_NAME, ADMIN_FILE_NAME, SUBSCRIBER_FILE_NAME = "ca.pem", "admin.toml", "subscriber.toml"
_AUTHORITY_KEY_FILE_NAME, _SERVER_FILE_NAME = "ca.key", "broker.pem"
_FILE_NAMES = (AUTHORITY_FILE_NAME, _AUTHORITY_KEY_FILE_NAME, _SERVER_FILE_NAME, ADMIN_FILE_NAME, SUBSCRIBER_FILE_NAME)


class BrokerCredentials(NamedTuple):
    directory: Path
    host_name: str
    accounts: BuiltInBrokerSettings
    server: KeyPair


def issue_credentials(
    directory: Path, host_name: str, extra_hosts: list[str], admin: FlatSettings
) -> BrokerCredentials:
    """`admin` may set mqtt.username and mqtt.password."""
    paths = {name: directory / name for name in _FILE_NAMES}
    missing_names = [name for name, path in paths.items() if not path.exists()]
    is_reused = not missing_names
    if 0 < len(missing_names) < len(paths):
        raise MienError(f"{directory}: lacks {', '.join(missing_names)}; name an empty directory with --credentials")

    def load_account(file_name: str, username: str) -> FlatSettings:
        defaults = {
            "mqtt.broker": f"mqtts://{host_name}.local",
            "mqtt.username": username,
            "mqtt.password": secrets.token_urlsafe(18),
            "mqtt.ca_file": AUTHORITY_FILE_NAME,
        }
        return defaults | (make_paths_relative(read_settings(paths[file_name]), directory) if is_reused else {})

    admin = load_account(ADMIN_FILE_NAME, BuiltInBrokerSettings().admin_username) | admin
    subscriber = load_account(SUBSCRIBER_FILE_NAME, SUBSCRIBER_USERNAME)
    accounts = BuiltInBrokerSettings(
        admin_username=admin["mqtt.username"],
        admin_password=admin["mqtt.password"],
        subscriber_password=subscriber["mqtt.password"],
    )
    validate_accounts(accounts)
    try:
        if is_reused:
            authority = KeyPair(paths[AUTHORITY_FILE_NAME].read_bytes(), paths[_AUTHORITY_KEY_FILE_NAME].read_bytes())
            extra_hosts = [*read_certificate_hosts(paths[_SERVER_FILE_NAME].read_bytes()), *extra_hosts]
        else:
            authority = create_authority(host_name)
        server = create_server_certificate(authority, host_name, extra_hosts)
    except (ValueError, TypeError) as error:
        raise MienError(f"no certificate can be issued from {directory} and --host: {error}") from error
    directory.mkdir(0o700, parents=True, exist_ok=True)
    contents = (*authority, server.certificate, encode_settings(admin), encode_settings(subscriber))
    for name, data in zip(_FILE_NAMES, contents, strict=True):
        write_bytes_atomically(paths[name], data)
    return BrokerCredentials(directory, host_name, accounts, server)
