"""mienctl pack"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, add_force_argument
from mienctl.cli.arguments import parse_version


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("pack", run, "give a bundle a version and its self-test outputs")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="BUNDLE")
    parser.add_argument("--version", type=parse_version, required=True, metavar="V")
    parser.add_argument("--from", dest="source", type=Path, metavar="BUNDLE", help="the default bundle if omitted")
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from functools import partial

    from mien.bundle import Bundle
    from mien.core.atomic_write import OutputFile
    from mien.updates.packing import is_packed_copy, write_bundle

    bundle = Bundle.load(args.source)
    is_replaceable = partial(is_packed_copy, bundle)
    output = OutputFile(args.output, input_paths=[args.source], force=args.force, is_replaceable=is_replaceable)
    write_bundle(bundle, args.version, output)
    print(f"Wrote {args.output}, version {args.version}")
