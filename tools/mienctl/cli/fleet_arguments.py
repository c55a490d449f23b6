"""Arguments and output that the commands for devices share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mien.core.config import MqttSettings

BROKER_ARGUMENTS = ("broker", "ca_file", "cert_file", "key_file")


def add_broker_arguments(parser: ArgumentParser, extra_help: str = "") -> None:
    url_help = "mqtt://[USER:PASSWORD@]HOST[:PORT], or mqtts:// for TLS"
    parser.add_argument("--broker", metavar="URL", help=url_help + extra_help)
    parser.add_argument("--ca-file", metavar="FILE", help="the broker's certificate authority")
    parser.add_argument("--cert-file", metavar="FILE", help="a client certificate")
    parser.add_argument("--key-file", metavar="FILE", help="that certificate's key")


def add_connection_arguments(parser: ArgumentParser) -> None:
    add_broker_arguments(parser)
    parser.add_argument("--config", type=Path, metavar="F.toml", help="take the broker from its [mqtt] table")


def add_device_selection(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument("--device", nargs="+", action="extend", type=parse_device_name, metavar="NAME")
    group.add_argument("--all", action="store_true", help="every device that the broker knows")


def load_mqtt_settings(args: Namespace) -> "MqttSettings":
    from mien.core.config import load_config

    return load_config(args.config, {f"mqtt.{name}": getattr(args, name) for name in BROKER_ARGUMENTS}).mqtt


def parse_device_name(text: str) -> str:
    from mien.core.config import DEVICE_NAME_PATTERN

    if not DEVICE_NAME_PATTERN.fullmatch(text):
        raise ArgumentTypeError("a device name has up to 63 letters, digits, - and _")
    return text


def print_columns(rows: list[list[str]]) -> None:
    from mien.mqtt.event_format import replace_control_characters

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(replace_control_characters("  ".join(map(str.ljust, row, widths))).rstrip())
