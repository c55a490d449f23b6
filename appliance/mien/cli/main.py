"""Entry point of the mien command."""

from collections.abc import Sequence

from mien.cli import analyze, bench, check, demo, preview, run, setup
from mien.cli.command_line import CommandLine


def main(arguments: Sequence[str] | None = None) -> int:
    command_line = CommandLine("mien", "Facial action units, gestures and emotions from a camera or a recording.")
    for command in (demo, analyze, run, check, preview, setup, bench):
        command.add_parser(command_line)
    return command_line.run(arguments)
