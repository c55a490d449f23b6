"""mienctl sign"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, add_force_argument


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("sign", run, "sign a bundle or a software release, into FILE.minisig")
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--key", type=Path, required=True, metavar="NAME.key")
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from mienctl.fleet.signing import sign_update

    print(f"Wrote {sign_update(args.file, args.key, force=args.force)}; keep it beside {args.file.name}")
