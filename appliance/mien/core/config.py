"""Settings from a TOML file, overridden by the environment and then by flags."""

import os
import re
import socket
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from mien.core.analysis_settings import AnalysisSettings
from mien.core.broker_address import BrokerAddress
from mien.core.errors import MienError
from mien.core.event_settings import EventRule, EventSettings, Zone

DEVICE_NAME_PATTERN = re.compile(r"[A-Za-z0-9][\w-]{0,62}", re.ASCII)
FrameRate = Annotated[float, Meta(gt=0, le=120)]
FlatSettings = dict[str, Any]
"""Values by dotted name, such as `camera.fps`."""


class CameraSettings(Struct, frozen=True):
    source: str = "auto"
    width: Annotated[int, Meta(ge=64, le=4096)] = 640
    height: Annotated[int, Meta(ge=64, le=4096)] = 480
    fps: FrameRate = 30
    idle_fps: FrameRate = 5
    hot_fps: FrameRate = 8
    hot_celsius: float = 78
    rotation: Literal[0, 90, 180, 270] = 0
    mirror: bool = False


class MqttSettings(Struct, frozen=True):
    broker: str = "mqtt://localhost:1883"
    username: str | None = None
    password: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    faces_rate: Annotated[float, Meta(ge=0, le=60)] = 2
    backlog_rate: Annotated[float, Meta(ge=1, le=10_000)] = 100
    home_assistant: bool = True

    def get_credentials(self) -> tuple[str | None, str | None]:
        """Return the user name and the password. Those in the broker URL take precedence."""
        address = BrokerAddress.parse(self.broker)
        stored = self.password_file and Path(self.password_file).read_text("utf-8-sig", "replace").strip("\r\n")
        return address.username or self.username, address.password or self.password or stored


class BuiltInBrokerSettings(Struct, frozen=True):
    """Read only by `mien setup`, which configures the device's Mosquitto from them."""

    enabled: bool = False
    admin_username: str = "mien"
    admin_password: str | None = None
    subscriber_password: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class Config(Struct, frozen=True):
    device: str = field(default_factory=lambda: re.sub(r"(?a)\W", "-", socket.gethostname().split(".")[0]))
    state_dir: str | None = None
    model: str | None = None
    trusted_keys: list[str] = []
    keep_settings: bool = True
    """Read only by `mien setup`: whether the device keeps its earlier settings."""
    camera: CameraSettings = CameraSettings()
    mqtt: MqttSettings = MqttSettings()
    built_in_broker: BuiltInBrokerSettings = BuiltInBrokerSettings()
    analysis: AnalysisSettings = AnalysisSettings()
    events: dict[str, EventRule] = {}
    expressions: dict[str, str] = {}
    zones: dict[str, Zone] = {}

    @property
    def event_settings(self) -> EventSettings:
        return EventSettings(self.events, self.expressions, self.zones)


EVENT_TABLES = EventSettings.__struct_fields__
"""The tables whose keys are names that the user or the bundle defines."""
_SECTIONS: dict[str, type[Struct]] = {
    "camera": CameraSettings,
    "mqtt": MqttSettings,
    "built_in_broker": BuiltInBrokerSettings,
    "analysis": AnalysisSettings,
}
SETTING_TYPES: dict[str, Any] = {
    **{f.name: f.type for f in msgspec.structs.fields(Config) if f.name not in (*_SECTIONS, *EVENT_TABLES)},
    **{f"{name}.{f.name}": f.type for name, section in _SECTIONS.items() for f in msgspec.structs.fields(section)},
}
"""The type of every setting that has a fixed name, by dotted name."""
_EVENT_TABLE_FORMS = {
    "events": f"a table with any of {', '.join(EventRule.__struct_fields__)}",
    "expressions": 'a quoted condition such as "AU12 > 3"',
    "zones": "[left, top, right, bottom] as fractions from 0 to 1",
}
FILE_SETTINGS = ("model", *(key for key in SETTING_TYPES if key.endswith("_file")))


def load_config(path: Path | None, flags: FlatSettings | None = None, keys: Collection[str] | None = None) -> Config:
    """A flag of None is unset. With `keys`, other settings are ignored. One MienError lists every invalid setting."""
    values = read_settings(path) if path else {}
    for key in SETTING_TYPES:
        if text := os.environ.get(f"MIEN_{key.replace('.', '_').upper()}"):
            values[key] = text.split(",") if key == "trusted_keys" else text
    values |= {key: value for key, value in (flags or {}).items() if value is not None}
    return validate_settings({key: value for key, value in values.items() if keys is None or key in keys})


def read_settings(path: Path) -> FlatSettings:
    """Return the file's unvalidated settings, with paths resolved against the file's directory."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise MienError(f"{path}: cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise MienError(f"{path}: is not TOML in UTF-8: {error}") from error
    values: FlatSettings = {}
    for name, value in document.items():
        section = _normalize_key(name)
        if not isinstance(value, dict):
            values[section] = value
        elif section in EVENT_TABLES:
            values |= {f"{section}.{key}": _normalize_table(entry) for key, entry in value.items()}
        else:
            values |= {f"{section}.{key}": entry for key, entry in _normalize_table(value).items()}
    for key in (*FILE_SETTINGS, "state_dir"):
        if isinstance(values.get(key), str):
            values[key] = str(path.parent / Path(values[key]).expanduser())

    def resolve_if_file(name: Any) -> Any:
        return str(path.parent / name) if isinstance(name, str) and os.path.isfile(path.parent / name) else name

    if "camera.source" in values:
        values["camera.source"] = resolve_if_file(values["camera.source"])
    if isinstance(values.get("trusted_keys"), list):
        values["trusted_keys"] = [*map(resolve_if_file, values["trusted_keys"])]
    return values


def validate_settings(values: FlatSettings, strict_keys: Collection[str] | None = None) -> Config:
    """With `strict_keys`, an unknown setting that is not among them is ignored."""
    errors, converted = [], {}
    for key, value in values.items():
        if strict_keys is not None and key not in strict_keys and not _is_known_setting(key):
            continue
        try:
            converted[key] = _convert_setting(key, value)
        except (ValueError, MienError) as error:
            errors.append(f"{key}: {error}")
    for key, partner_key in (
        ("mqtt.key_file", "mqtt.cert_file"),
        ("built_in_broker.key_file", "built_in_broker.cert_file"),
        ("built_in_broker.cert_file", "built_in_broker.key_file"),
    ):
        if key in values and partner_key not in values:
            errors.append(f"{key}: requires {partner_key}")
    if not str(values.get("mqtt.broker")).lower().startswith("mqtts://"):
        tls_keys = ("mqtt.ca_file", "mqtt.cert_file")
        errors += [f"{key}: requires a broker URL that starts with mqtts://" for key in tls_keys if key in values]
    if errors:
        raise MienError("\n".join(errors))
    document = _nest_settings(converted)
    try:
        msgspec.convert({name: document.get(name, {}) for name in EVENT_TABLES}, EventSettings)
    except ValueError as error:
        raise MienError(f"a table has too many entries: {error}") from error
    return msgspec.convert(document, Config)


def encode_settings(values: FlatSettings) -> bytes:
    """Return `values` as a TOML file."""
    return msgspec.toml.encode(_nest_settings(values))


def _nest_settings(values: FlatSettings) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in values.items():
        section, separator, name = key.partition(".")
        if separator:
            document.setdefault(section, {})[name] = value
        else:
            document[key] = value
    return document


def _normalize_key(key: str) -> str:
    return key.lower().replace("-", "_")


def _normalize_table(value: Any) -> Any:
    return {_normalize_key(key): entry for key, entry in value.items()} if isinstance(value, dict) else value


def _is_known_setting(key: str) -> bool:
    return key in SETTING_TYPES or key.partition(".")[0] in EVENT_TABLES


def _convert_event_setting(table: str, name: str, value: Any) -> Any:
    try:
        return getattr(msgspec.convert({table: {name: value}}, EventSettings, strict=False), table)[name]
    except ValueError as error:
        if not name:
            raise ValueError(f"must be a table, such as [{table}]") from error
        if "`key`" in str(error):
            raise ValueError("a name has up to 64 letters, digits, - and _") from error
        detail = str(error).replace(f" - at `$.{table}[...]`", "").replace(f"$.{table}[...]", "").replace("`.", "`")
        raise ValueError(f"takes {_EVENT_TABLE_FORMS[table]}: {detail}") from error


def _convert_setting(key: str, value: Any) -> Any:
    table, _, name = key.partition(".")
    if table in EVENT_TABLES:
        return _convert_event_setting(table, name, value)
    if key not in SETTING_TYPES:
        same_name = [known for known in SETTING_TYPES if known.rpartition(".")[2] == key.rpartition(".")[2]]
        suggestions = same_name or get_close_matches(key, [*SETTING_TYPES, *(f"{t}.{name}" for t in EVENT_TABLES)], 1)
        raise ValueError("is not a setting" + (f"; did you mean {suggestions[0]}?" if suggestions else ""))
    if key == "device" and not DEVICE_NAME_PATTERN.fullmatch(str(value)):
        raise ValueError("takes up to 63 letters, digits, - and _")
    if key == "camera.source" and type(value) is int:
        return str(value)
    converted = msgspec.convert(value, SETTING_TYPES[key], strict=False)
    if key in FILE_SETTINGS and not os.access(converted, os.R_OK):
        raise ValueError(f"{converted} is missing or cannot be read")
    if key == "mqtt.broker":
        BrokerAddress.parse(converted)
    return converted
