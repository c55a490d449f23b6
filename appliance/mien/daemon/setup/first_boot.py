"""Moves the settings, and the files that they name, off the boot partition, which anyone can read.

The originals are deleted last, so after a power cut the next boot repeats the import.
"""

import os
import shutil
import socket
from pathlib import Path

from msgspec.structs import replace

from mien.core.atomic_write import sync_directory, write_bytes_atomically
from mien.core.config import (
    FILE_SETTINGS,
    Config,
    FlatSettings,
    encode_settings,
    read_settings,
    validate_settings,
)
from mien.core.errors import MienError
from mien.daemon.setup.boot_settings import (
    IMAGE_HOST_NAME,
    SETTINGS_FILE_NAME,
    find_settings_file,
    get_host_name,
    make_paths_relative,
    merge_settings,
)
from mien.daemon.setup.broker import DEVICE_USERNAME, BuiltInBroker, validate_accounts, validate_server_certificate
from mien.daemon.setup.certificates import KeyPair, create_authority, create_server_certificate
from mien.updates.signatures import load_public_keys, read_base64_key

ERROR_FILE_NAME = "mien-error.txt"
AUTHORITY_FILE_NAME = "mien-broker-ca.pem"


def import_boot_settings(boot_directory: Path, root: Path) -> Path:
    """Return the path of the imported file. An error is also written to the boot partition."""
    error_path = boot_directory / ERROR_FILE_NAME
    try:
        settings_path = find_settings_file(boot_directory)
        imported_paths = _install_settings(settings_path, root.absolute()) if settings_path else set()
    except MienError as error:
        message = f"{SETTINGS_FILE_NAME} was not used. Correct it and boot again.\n{error}\n"
        write_bytes_atomically(error_path, message.replace("\n", "\r\n").encode(errors="replace"), 0o644)
        raise
    if not settings_path:
        raise MienError(f"{boot_directory}: contains no {SETTINGS_FILE_NAME}")
    for path in (settings_path, *imported_paths):
        if path.resolve().is_relative_to(boot_directory.resolve()):
            _erase_file(path)
    error_path.unlink(missing_ok=True)
    sync_directory(boot_directory)
    return settings_path


def _install_settings(path: Path, root: Path) -> set[Path]:
    """Return the paths of the files that `path` names."""
    new, installed_path = read_settings(path), root / "etc" / "mien" / SETTINGS_FILE_NAME
    old = _read_installed_settings(installed_path, new)
    values = merge_settings(old, new)
    # An installed setting may be one that only a pushed release knows.
    config = validate_settings(values, strict_keys=new.keys())
    load_public_keys(config.trusted_keys)
    if "trusted_keys" in new:
        values["trusted_keys"] = [*dict.fromkeys(map(read_base64_key, config.trusted_keys))]
    named_paths = {key: Path(new[key]) for key in FILE_SETTINGS if key in new}
    values = {key: value for key, value in values.items() if not key.startswith(("built_in_broker.", "keep_settings"))}
    values = _configure_broker(root, path.parent, config, values, new)
    for key in named_paths.keys() & values.keys():
        values[key] = key.removeprefix("mqtt.")
        _write_config_file(installed_path.with_name(values[key]), named_paths[key].read_bytes())
    if installed_path.exists():
        _write_config_file(installed_path.with_name(f"{SETTINGS_FILE_NAME}.previous"), installed_path.read_bytes())
    _write_config_file(installed_path, encode_settings(make_paths_relative(values, installed_path.parent)))
    if "device" in new:
        _set_host_name(root, get_host_name(config.device), get_host_name(old.get("device")))
    return set(named_paths.values())


def _read_installed_settings(path: Path, new: FlatSettings) -> FlatSettings:
    keeps_settings = validate_settings({key: new[key] for key in new.keys() & {"keep_settings"}}).keep_settings
    if not keeps_settings or not path.exists():
        return {}
    try:
        return read_settings(path)
    except MienError as error:
        raise MienError(f"{error}\nTo discard the device's settings, put keep_settings = false first.") from error


def _configure_broker(
    root: Path, boot_directory: Path, config: Config, values: FlatSettings, new: FlatSettings
) -> FlatSettings:
    """Return `values` with the credentials that the daemon needs."""
    broker, settings = BuiltInBroker(root), config.built_in_broker
    if "mqtt.broker" in values:
        if broker.is_managed and "mqtt.broker" in new:
            broker.disable()
        return values
    if not settings.admin_password and new.keys() & {"mqtt.password", "mqtt.password_file"}:
        username = new.get("mqtt.username", settings.admin_username)
        settings = replace(settings, admin_username=username, admin_password=config.mqtt.get_credentials()[1])
    if not settings.admin_password:
        if broker.is_managed and not config.mqtt.get_credentials()[1]:
            broker.restrict_to_loopback()
        return values
    if not broker.is_managed:
        if not config.mqtt.get_credentials()[1]:
            values["mqtt.password"] = settings.admin_password
        return {"mqtt.username": settings.admin_username} | values
    # Without the device's name, `mienctl provision` cannot have issued the certificate for its host name.
    is_for_another_name = settings.cert_file and "device" in values and "device" not in new
    if broker.has_accounts and is_for_another_name and not settings.enabled:
        return values
    validate_accounts(settings)
    host_name = get_host_name(config.device)
    if settings.cert_file and settings.key_file:
        validate_server_certificate(settings.cert_file, settings.key_file)
        server = KeyPair(Path(settings.cert_file).read_bytes(), Path(settings.key_file).read_bytes())
    else:
        authority, system_host_name = create_authority(host_name), socket.gethostname().partition(".")[0]
        server = create_server_certificate(authority, host_name, [system_host_name, f"{system_host_name}.local"])
        write_bytes_atomically(boot_directory / AUTHORITY_FILE_NAME, authority.certificate, 0o644)
    password = broker.open_to_network(settings, server, host_name)
    return merge_settings(values, {"mqtt.username": DEVICE_USERNAME, "mqtt.password": password})


def _write_config_file(path: Path, data: bytes) -> None:
    """Readable by root and by the daemon, whose group owns the directory."""
    write_bytes_atomically(path, data, 0o640)
    shutil.chown(path, group=path.parent.stat().st_gid)


def _erase_file(path: Path) -> None:
    """Overwrite before deleting: on FAT, a deleted file's data stays readable."""
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
        file.flush()
        os.fsync(file.fileno())
    path.unlink()


def _set_host_name(root: Path, name: str, previous_name: str) -> None:
    """So that NAME.local resolves. A host name that the owner chose is kept."""
    hostname_path, hosts_path = root / "etc" / "hostname", root / "etc" / "hosts"
    if hostname_path.exists() and hostname_path.read_text().strip() in {IMAGE_HOST_NAME, previous_name} - {name}:
        with hosts_path.open("a") as file:
            file.write(f"127.0.1.1\t{name}\n")
        write_bytes_atomically(hostname_path, f"{name}\n".encode(), 0o644)
        if root == Path("/"):
            socket.sethostname(name)
