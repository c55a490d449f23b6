"""mienctl release"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, add_force_argument


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("release", run, "merge mien's wheel with the wheels of new dependencies")
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="RELEASE.zip")
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from mien.core.atomic_write import OutputFile
    from mien.updates.release_archive import read_release_version
    from mienctl.fleet.release import merge_wheels

    data = merge_wheels(args.wheels)
    version = read_release_version(data)
    OutputFile(
        args.output, input_paths=args.wheels, force=args.force, is_replaceable=lambda path: path.read_bytes() == data
    ).write_bytes(data)
    print(f"Wrote {args.output}, mien {version}")
