"""mienctl status"""

from argparse import Namespace

from mien.cli.command_line import CommandLine
from mienctl.cli.fleet_arguments import (
    add_connection_arguments,
    load_mqtt_settings,
    print_columns,
)


def add_command(command_line: CommandLine) -> None:
    add_connection_arguments(command_line.add_command("status", run, "list the devices on a broker"))


def run(args: Namespace) -> None:
    from mienctl.fleet.status import STATUS_HEADER, fetch_status_rows

    if rows := fetch_status_rows(load_mqtt_settings(args)):
        print_columns([STATUS_HEADER, *rows])
    else:
        print("No device has been seen on this broker.")
