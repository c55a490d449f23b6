"""mien analyze"""

import functools
import math
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mien.cli.arguments import add_model_arguments, load_config_from_arguments
from mien.cli.command_line import CommandLine, add_force_argument, add_parallel_arguments
from mien.cli.summary_table import MAX_ROW_COUNT, print_summary_table
from mien.core.errors import log_error

if TYPE_CHECKING:
    from mien.batch.worker import ResultChunk
    from mien.outputs.summary import SummaryRow


def add_parser(command_line: CommandLine) -> None:
    parser = command_line.add_command("analyze", run, "analyze videos, photos, directories or frames CSVs")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT")
    parser.add_argument("-o", "--output", type=Path, metavar="FRAMES.csv", help="a row for each face in each frame")
    parser.add_argument("--events", type=Path, metavar="F.jsonl", help="the events that a device would publish")
    parser.add_argument("--summary", type=Path, metavar="F.csv", help="a row for each face in each input")
    parser.add_argument("--stats", type=Path, metavar="STATS.csv", help="counts, rates, durations and synchrony")
    bins = parser.add_mutually_exclusive_group()
    bins.add_argument("--bin", type=float, metavar="SECONDS", help="statistics for bins of this length")
    bins.add_argument("--intervals", type=Path, metavar="FILE", help="statistics for each interval in this file")
    parser.add_argument("--annotate", type=Path, metavar="OUT.mp4", help="the video with the results drawn on")
    parser.add_argument("--format", choices=["mien", "openface"], default="mien", help="the columns of FRAMES.csv")
    parser.add_argument("--neutral", type=Path, metavar="FILE", help="a photo or clip of the same person at rest")
    add_force_argument(parser)
    add_parallel_arguments(parser, 1)
    add_model_arguments(parser)


def run(args: Namespace) -> int:
    from mien.batch.discovery import expand_inputs
    from mien.batch.output_writer import OutputPaths
    from mien.batch.runner import AnalysisRequest, BatchAnalysis
    from mien.core.atomic_write import STDOUT
    from mien.core.progress import show_progress

    config = load_config_from_arguments(args)
    input_paths, errors = expand_inputs(args.inputs)
    if not (args.output or args.events or args.summary or args.stats or args.annotate or sys.stdout.isatty()):
        args.output = STDOUT
    output_paths = OutputPaths(args.output, args.events, args.summary, args.annotate, args.force, args.stats)
    uses_openface_format = args.format == "openface"
    analysis = BatchAnalysis(
        AnalysisRequest(
            input_paths,
            output_paths,
            config,
            args.config,
            args.neutral,
            uses_openface_format,
            args.jobs,
            args.scheduler,
            args.bin,
            args.intervals,
        )
    )
    for error in errors:
        log_error(error)
    with show_progress("Analyzing", len(input_paths)) as set_progress:
        reporter = _ChunkReporter(input_paths, set_progress)
        analysis.run(reporter.report_chunk)
    table_paths = args.output, args.events, args.summary, args.stats
    if reporter.summary_rows and sys.stdout.isatty() and STDOUT not in table_paths:
        caption = None if args.output else "-o FILE.csv writes every frame"
        if len(reporter.summary_rows) > MAX_ROW_COUNT:
            caption = f"{args.summary or '--summary FILE.csv'} gets every row"
        print_summary_table(reporter.summary_rows, analysis.bundle.manifest.aus, caption)
    return 1 if errors or reporter.has_errors else 0


class _ChunkReporter:
    """Prints errors and warnings, updates the progress bar, and keeps the first rows of the summary."""

    def __init__(self, input_paths: list[Path], set_progress: Callable[[float], None]) -> None:
        from mien.sources.files import read_duration

        self._input_paths, self._set_progress = input_paths, set_progress
        self._read_duration = functools.lru_cache(1)(read_duration)
        self._completed_count = 0
        self.has_errors = False
        self.summary_rows: list[SummaryRow] = []

    def report_chunk(self, chunk: "ResultChunk") -> None:
        for message in filter(None, (chunk.warning, chunk.error)):
            log_error(message)
        self.has_errors |= bool(chunk.error)
        self.summary_rows += chunk.summary_rows[: MAX_ROW_COUNT + 1 - len(self.summary_rows)]
        if chunk.is_final:
            self._completed_count += 1
            self._set_progress(self._completed_count)
        elif chunk.time and sys.stderr.isatty():
            duration = self._read_duration(self._input_paths[self._completed_count]) or math.inf
            self._set_progress(self._completed_count + min(1, chunk.time / duration))
