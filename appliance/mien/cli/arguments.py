"""Arguments that several `mien` commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mien.core.config import Config
    from mien.updates.release_store import ReleaseStore

_SETTING_BY_ARGUMENT = {
    "source": "camera.source",
    "broker": "mqtt.broker",
    "device": "device",
    "state_dir": "state_dir",
    "trusted_key": "trusted_keys",
    "model": "model",
}


def add_model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="BUNDLE", help="use this bundle instead of the built-in one")
    parser.add_argument("--config", type=Path, metavar="F.toml", help="the config file")


def add_camera_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--source", metavar="S", help="auto, picamera2, a camera's index or path, a URL or a file")
    parser.add_argument("--device", metavar="NAME", help="the device name in topics (the host name)")
    parser.add_argument("--state-dir", metavar="DIR", help="stores updates, queued events and the camera switch")


def add_daemon_arguments(parser: ArgumentParser) -> None:
    add_camera_arguments(parser)
    parser.add_argument("--broker", metavar="URL", help="mqtt://HOST:PORT, or mqtts:// for TLS")
    parser.add_argument("--trusted-key", action="append", metavar="F.pub", help="accept updates signed with this key")


def load_config_from_arguments(args: Namespace, keys: tuple[str, ...] | None = None) -> "Config":
    from mien.core.config import load_config

    flags = {key: getattr(args, name, None) for name, key in _SETTING_BY_ARGUMENT.items()}
    return load_config(args.config, flags, keys)


def launch_active_release(args: Namespace, *, counts_crashes: bool = False) -> "ReleaseStore":
    """Return only if this process is the one to run the command: no release is active, or this is that release."""
    from mien.daemon.state_directory import get_state_directory
    from mien.updates.release_store import ReleaseStore

    # The config may contain settings that only the release knows.
    releases = ReleaseStore(get_state_directory(load_config_from_arguments(args, ("device", "state_dir"))))
    releases.launch_active_release(args.command_arguments, counts_crashes=counts_crashes)
    return releases
