"""Writing a device's settings to the boot partition of its flashed card."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_config_path

from mien.core.atomic_write import OutputFile, write_bytes_atomically
from mien.core.config import FlatSettings, encode_settings, read_settings, validate_settings
from mien.core.errors import MienError
from mien.daemon.setup.boot_settings import (
    SETTINGS_FILE_NAME,
    find_settings_file,
    get_host_name,
    make_paths_relative,
    merge_settings,
)
from mien.updates.signatures import load_public_keys, read_base64_key
from mienctl.fleet.credentials import BrokerCredentials, issue_credentials

_CARD_FILE_NAMES = {
    "mqtt.ca_file": "mien-ca.pem",
    "mqtt.cert_file": "mien-cert.pem",
    "mqtt.key_file": "mien-key.pem",
    "built_in_broker.cert_file": "mien-broker.pem",
    "built_in_broker.key_file": "mien-broker.key",
}


@dataclass(frozen=True)
class ProvisionOptions:
    credentials_directory: Path | None
    extra_hosts: list[str]
    force: bool


class ProvisionResult(NamedTuple):
    settings_path: Path
    backup_path: Path | None
    """The copy of a hand-written settings file that was replaced."""
    credentials: BrokerCredentials | None
    """Those of the built-in broker."""


def provision_card(boot_directory: Path, requested: FlatSettings, options: ProvisionOptions) -> ProvisionResult:
    """Merge `requested` into the card's settings file."""
    if not boot_directory.is_dir():
        raise MienError(f"{boot_directory}: is not a directory; name the card's boot partition, bootfs")
    boot_directory = boot_directory.absolute()
    path = find_settings_file(boot_directory) or boot_directory / SETTINGS_FILE_NAME
    old = _read_card_settings(path) if path.exists() else {}
    new = _inline_secrets(requested)
    values = merge_settings(old if new.get("keep_settings", True) else {}, new)
    files = {key: Path(values[key]).read_bytes() for key in _CARD_FILE_NAMES.keys() & new.keys()}
    credentials = None
    if "mqtt.broker" not in values:
        credentials = _issue_card_credentials(boot_directory, values, options)
        values = {key: value for key, value in values.items() if not key.startswith(("mqtt.username", "mqtt.password"))}
        account_fields = ("admin_username", "admin_password", "subscriber_password")
        values |= {f"built_in_broker.{name}": getattr(credentials.accounts, name) for name in account_fields}
        files["built_in_broker.cert_file"], files["built_in_broker.key_file"] = credentials.server
    outputs = {
        key: OutputFile(
            boot_directory / _CARD_FILE_NAMES[key],
            force=options.force or old.get(key) == _CARD_FILE_NAMES[key],
            mode=0o600,
        )
        for key in files
    }
    is_hand_written = path.exists() and path.read_bytes() != encode_settings(old)
    backup_path = _back_up_file(path) if is_hand_written else None
    for key, output in outputs.items():
        output.write_bytes(files[key])
        values[key] = output.path.name
    OutputFile(path, force=True, mode=0o600).write_bytes(encode_settings(values))
    for key in old.keys() - values.keys():
        if old[key] == _CARD_FILE_NAMES.get(key):  # the first boot would leave it on the card
            (boot_directory / old[key]).unlink(missing_ok=True)
    return ProvisionResult(path, backup_path, credentials)


def _back_up_file(path: Path) -> Path:
    """The copy is not on the boot partition, where a password in it would stay readable after the first boot."""
    data, directory = path.read_bytes(), user_config_path("mien") / "backups"
    directory.mkdir(0o700, parents=True, exist_ok=True)
    backup_path = directory / f"mien-{hashlib.sha256(data).hexdigest()[:12]}.toml"
    write_bytes_atomically(backup_path, data)
    return backup_path


def _read_card_settings(path: Path) -> FlatSettings:
    try:
        return make_paths_relative(read_settings(path), path.parent)
    except MienError as error:
        raise MienError(f"{error}; correct or delete it") from error


def _inline_secrets(requested: FlatSettings) -> FlatSettings:
    """Validate, and replace the paths of the password and the public keys with their contents."""
    values, config = dict(requested), validate_settings(requested)
    if load_public_keys(config.trusted_keys):
        values["trusted_keys"] = [*map(read_base64_key, config.trusted_keys)]
    if values.pop("mqtt.password_file", None):
        if not (password := config.mqtt.get_credentials()[1]):
            raise MienError(f"--password-file {config.mqtt.password_file}: is empty")
        values["mqtt.password"] = password
    return values


def _issue_card_credentials(boot_directory: Path, values: FlatSettings, options: ProvisionOptions) -> BrokerCredentials:
    host_name = get_host_name(values.get("device"))
    admin: FlatSettings = {key: values[key] for key in ("mqtt.username", "mqtt.password") if key in values}
    if "mqtt.password_file" in values:
        raise MienError(f"{boot_directory / SETTINGS_FILE_NAME}: names a password file; pass it with --password-file")
    directory = options.credentials_directory or user_config_path("mien") / "devices" / host_name
    if directory.resolve().is_relative_to(boot_directory.resolve()):
        raise MienError(f"--credentials {directory}: is on the boot partition, which anyone can read")
    return issue_credentials(directory.absolute(), host_name, options.extra_hosts, admin)
