"""`mien check`: tests each thing that `mien run` depends on. Each check returns a summary or raises MienError."""

import secrets
import time
from collections.abc import Callable

from mien.bundle import Bundle
from mien.core.config import Config
from mien.core.errors import MienError
from mien.daemon.camera_switch import find_off_reason
from mien.daemon.live_settings import load_live_settings
from mien.daemon.state_directory import find_storage_error, get_state_directory
from mien.mqtt.client import MqttClient
from mien.sources.cameras.factory import open_feed
from mien.sources.cameras.live import NO_RESPONSE
from mien.updates.model_store import ModelStore
from mien.updates.self_test import run_self_test
from mien.updates.signatures import NO_KEY_MESSAGE, load_public_keys

_TIMEOUT = 15.0


def check_camera(config: Config) -> str:
    if reason := find_off_reason(config):
        return f"not opened, because it {reason}"
    feed, deadline = open_feed(config.camera, loop=False), time.monotonic() + _TIMEOUT
    try:
        while time.monotonic() < deadline and feed.error in (None, NO_RESPONSE):
            if frame := feed.read_frame(0.2):
                return f"{feed.name} gives {frame.image.width}x{frame.image.height}"
    finally:
        feed.release()
    raise MienError(f"{feed.name} {feed.error}. Check camera.source, and that the mien service is not using the camera")


def check_broker(config: Config) -> str:
    client = MqttClient(config.mqtt, f"mien-check-{secrets.token_hex(4)}")
    client.connect(_TIMEOUT)
    client.close()
    return f"{client.address} accepts the connection"


def check_board(_config: Config) -> str:
    try:
        run_self_test(Bundle.load())
    except MienError as error:
        raise MienError(
            f"this machine computes wrong results, so do not use its output. The built-in bundle's self-test: {error}"
        ) from error
    return "the built-in bundle passes its self-test"


def check_model(config: Config) -> str:
    model = ModelStore(get_state_directory(config), config.model).current
    if model.warning:
        raise MienError(f"{model.warning}; push a bundle with a higher version")
    if model.slot != "built-in":
        try:
            run_self_test(model.bundle)
        except MienError as error:
            raise MienError(f"{model.version} ({model.slot}) fails its self-test: {error}") from error
    return f"{model.version} ({model.slot})"


def check_events(config: Config) -> str:
    settings = load_live_settings(config, ModelStore(get_state_directory(config), config.model).current)
    if settings.warning:
        raise MienError(settings.warning)
    tables = settings.rules.settings
    return f"{len(tables.events)} rules, {len(tables.expressions)} expressions, {len(tables.zones)} zones"


def check_updates(config: Config) -> str:
    key_count = len(load_public_keys(config.trusted_keys))
    if error := find_storage_error(get_state_directory(config)):
        raise MienError(f"{error}; set state_dir to a writable directory")
    if not key_count:
        return f"all are refused: {NO_KEY_MESSAGE}"
    return f"{key_count} trusted {'key' if key_count == 1 else 'keys'}"


CHECKS: dict[str, Callable[[Config], str]] = {
    "camera": check_camera,
    "broker": check_broker,
    "board": check_board,
    "model": check_model,
    "events": check_events,
    "updates": check_updates,
}
