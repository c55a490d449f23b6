"""The mienctl command. Each subcommand is a module that imports nothing heavy until it runs."""

import importlib
from collections.abc import Sequence

from mien.cli.command_line import CommandLine

COMMAND_MODULES = """
    study train evaluate clear_cache elan report
    keygen pack release sign inspect push rollback status watch provision
    bench bench_commands train_default model_card
""".split()


def main(arguments: Sequence[str] | None = None) -> int:
    command_line = CommandLine("mienctl", "Train and evaluate bundles for mien, and manage its devices.")
    for name in COMMAND_MODULES:
        importlib.import_module(f"mienctl.cli.{name}").add_command(command_line)
    return command_line.run(arguments)
