"""mien setup"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine


def add_parser(command_line: CommandLine) -> None:
    parser = command_line.add_command("setup", run, "import mien.toml from the boot partition; runs at boot")
    parser.add_argument("boot", type=Path, metavar="BOOT_DIRECTORY")
    parser.add_argument("--root", type=Path, default=Path("/"), metavar="DIR", help="the system to configure (/)")


def run(args: Namespace) -> None:
    from mien.daemon.setup.first_boot import import_boot_settings

    print(f"Moved {import_boot_settings(args.boot, args.root)} to /etc/mien")
