"""mienctl watch"""

from argparse import Namespace

from mien.cli.command_line import CommandLine
from mienctl.cli.fleet_arguments import (
    add_connection_arguments,
    load_mqtt_settings,
    parse_device_name,
)


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("watch", run, "show one device's faces and events live")
    parser.add_argument(
        "name", nargs="?", type=parse_device_name, metavar="NAME", help="may be omitted if only one is online"
    )
    parser.add_argument("--device", type=parse_device_name, metavar="NAME", help="the same")
    add_connection_arguments(parser)


def run(args: Namespace) -> None:
    from mienctl.fleet.watch import watch_device

    watch_device(load_mqtt_settings(args), args.name or args.device)
