"""The settings file on a boot partition, and how it combines with earlier settings."""

import os
from pathlib import Path

from mien.core.config import FILE_SETTINGS, FlatSettings
from mien.core.errors import MienError

SETTINGS_FILE_NAME = "mien.toml"
IMAGE_HOST_NAME = "mien"
_PASSWORD_KEYS = {"mqtt.password", "mqtt.password_file"}
_CONNECTION_KEYS = _PASSWORD_KEYS | {"mqtt.broker", "mqtt.username", "mqtt.ca_file", "mqtt.cert_file", "mqtt.key_file"}


def find_settings_file(boot_directory: Path) -> Path | None:
    # Notepad appends .txt, and Explorer hides the extension.
    names = (SETTINGS_FILE_NAME, f"{SETTINGS_FILE_NAME}.txt")
    paths = [path for path in sorted(boot_directory.iterdir()) if path.name.lower() in names]
    if len(paths) > 1:
        raise MienError(f"{boot_directory}: contains both {paths[0].name} and {paths[1].name}; keep one")
    return paths[0] if paths else None


def merge_settings(old: FlatSettings, new: FlatSettings) -> FlatSettings:
    """Keep every old setting that `new` does not set, except the credentials of a broker that `new` replaces.

    The trusted keys of `new` are added to the old ones. An empty list removes all of them.
    """
    old_keys, new_keys = old.get("trusted_keys"), new.get("trusted_keys")
    if isinstance(old_keys, list) and isinstance(new_keys, list) and new_keys:
        new = new | {"trusted_keys": old_keys + [key for key in new_keys if key not in old_keys]}
    obsolete_keys = set(_PASSWORD_KEYS if _PASSWORD_KEYS & new.keys() else ())
    if new.get("built_in_broker.enabled") and "mqtt.broker" in old:
        obsolete_keys = set(_CONNECTION_KEYS)
    if new.get("mqtt.broker", old.get("mqtt.broker")) != old.get("mqtt.broker"):
        obsolete_keys = _CONNECTION_KEYS | {key for key in old if key.startswith("built_in_broker.")}
    return {key: value for key, value in old.items() if key not in obsolete_keys} | new


def make_paths_relative(values: FlatSettings, directory: Path) -> FlatSettings:
    """Undo `read_settings` for the paths in `directory`, which is mounted elsewhere on the device."""
    prefix = f"{directory}{os.sep}"

    def make_relative(value: object) -> object:
        if isinstance(value, list):
            return [*map(make_relative, value)]
        return value.removeprefix(prefix) if isinstance(value, str) else value

    path_keys = (*FILE_SETTINGS, "state_dir", "camera.source", "trusted_keys")
    return {key: make_relative(value) if key in path_keys else value for key, value in values.items()}


def get_host_name(device: str | None) -> str:
    return (device or IMAGE_HOST_NAME).replace("_", "-").lower()
