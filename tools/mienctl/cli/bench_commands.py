"""mienctl bench-commands"""

import tempfile
from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("bench-commands", run, "time and peak memory of whole commands")
    parser.add_argument(
        "suite",
        nargs="?",
        choices=["small", "large", "study", "conversation"],
        default="small",
        help="all but small take minutes (%(default)s)",
    )


def run(args: Namespace) -> None:
    from mienctl.benchmarks.command_timing import time_large_inputs, time_small_inputs
    from mienctl.benchmarks.study_timing import time_conversation, time_study

    suites = {
        "small": time_small_inputs,
        "large": time_large_inputs,
        "study": time_study,
        "conversation": time_conversation,
    }
    with tempfile.TemporaryDirectory() as directory:
        for timing in suites[args.suite](Path(directory)):
            print(timing.format_line(), flush=True)
