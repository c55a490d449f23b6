"""mienctl study"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, add_force_argument
from mien.core.atomic_write import OutputFile


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("study", run, "write STUDY.csv from a known data set's directory")
    parser.add_argument("directory", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="STUDY.csv")
    parser.add_argument(
        "--dataset",
        type=str.lower,
        choices=["disfa", "bp4d", "ck+", "gemep-fera", "ravdess", "crema-d"],
        help="detected from the file names if omitted",
    )
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from mienctl.study.dataset_layouts import find_recordings, write_study

    output = OutputFile(args.output, force=args.force)
    dataset_name, entries = find_recordings(args.directory, args.dataset)
    write_study(entries, output)
    print(f"Wrote {args.output}: {len(entries)} recordings of {dataset_name}.")
    if not entries[0]["person"]:
        print("Fill in the column person: this data set's file names do not identify the actor.")
