"""mienctl rollback"""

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
    parser = command_line.add_command("rollback", run, "return devices to their previous bundle or release")
    parser.add_argument("--key", type=Path, required=True, metavar="NAME.key")
    parser.add_argument("--software", action="store_true", help="roll back the software release, not the bundle")
    add_device_selection(parser)
    add_connection_arguments(parser)


def run(args: Namespace) -> int:
    from mienctl.fleet.rollout import roll_back_devices

    outcomes = roll_back_devices(load_mqtt_settings(args), args.device, args.key, is_software=args.software)
    print_columns([[device, *outcome] for device, outcome in outcomes.items()])
    return 0 if all(outcome.is_success for outcome in outcomes.values()) else 1
