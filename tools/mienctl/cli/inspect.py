"""mienctl inspect"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine
from mienctl.cli.fleet_arguments import (
    print_columns,
)


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("inspect", run, "show the contents of a bundle or a software release")
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="the default bundle if omitted")
    parser.add_argument("--trusted-key", action="append", metavar="F.pub", help="verify the signature")


def run(args: Namespace) -> None:
    from mienctl.fleet.inspection import describe_update

    print_columns([[name, str(value)] for name, value in describe_update(args.file, args.trusted_key)])
