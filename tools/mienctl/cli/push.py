"""mienctl push"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine
from mienctl.cli.fleet_arguments import (
    add_connection_arguments,
    add_device_selection,
    load_mqtt_settings,
    print_columns,
)


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("push", run, "send a signed bundle or software release to devices")
    parser.add_argument("file", type=Path, metavar="FILE")
    add_device_selection(parser)
    add_connection_arguments(parser)


def run(args: Namespace) -> int:
    from mienctl.fleet.rollout import push_update

    outcomes = push_update(load_mqtt_settings(args), args.device, args.file)
    print_columns([[device, *outcome] for device, outcome in outcomes.items()])
    return 0 if all(outcome.is_success for outcome in outcomes.values()) else 1
