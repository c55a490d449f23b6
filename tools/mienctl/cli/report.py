"""mienctl report"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, add_force_argument
from mien.core.atomic_write import STDOUT, OutputFile
from mien.core.errors import MienError


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("report", run, "write an offline page with timelines, statistics and synchrony")
    parser.add_argument("frames", type=Path, metavar="FRAMES.csv", help="from mien analyze -o; CSV or Parquet")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="REPORT.html")
    parser.add_argument("--video", type=Path, metavar="FILE", help="the recording, which a click on the timeline seeks")
    parser.add_argument("--events", type=Path, metavar="F.jsonl", help="from the same analysis; else detected again")
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="the bundle that wrote the frames")
    parser.add_argument("--source", metavar="NAME", help="only this recording, by its cell in the column source")
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from mienctl.report.inputs import load_inputs
    from mienctl.report.page import is_report_file, render_report

    input_paths = [args.frames, args.video, args.events, args.model]
    output = OutputFile(args.output, input_paths=input_paths, force=args.force, is_replaceable=is_report_file)
    if args.video and not args.video.is_file():
        raise MienError(f"--video {args.video}: is not a file")
    inputs = load_inputs(args.frames, args.events, args.model, args.source)
    output.write_text(render_report(args.frames.name, inputs, args.video, args.output.parent))
    if args.output != STDOUT:
        print(f"Wrote {args.output}")
