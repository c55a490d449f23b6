"""mienctl elan"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, add_force_argument


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("elan", run, "turn events into ELAN files for a coder to correct")
    parser.add_argument("events", type=Path, metavar="F.jsonl", help="from mien analyze --events")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from mienctl.labels.eaf_export import export_events

    for path in export_events(args.events, args.output, force=args.force):
        print(path)
