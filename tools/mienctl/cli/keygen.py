"""mienctl keygen"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, add_force_argument


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("keygen", run, "generate a key pair for signing updates")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="NAME", help="writes NAME.key and NAME.pub")
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from mienctl.fleet.signing import generate_key_pair

    name = str(args.output).removesuffix(".key")
    generate_key_pair(Path(f"{name}.key"), Path(f"{name}.pub"), force=args.force)
    print(f"Wrote {name}.key: keep it secret. Give {name}.pub to each device with --trusted-key.")
