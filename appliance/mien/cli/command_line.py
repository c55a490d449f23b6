"""Subcommand dispatch and error reporting, shared by `mien` and `mienctl`."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence

from mien import __version__
from mien.core.errors import MienError, log_error

CommandHandler = Callable[[Namespace], int | None]
"""Returns the exit status; None means 0. It imports heavy modules in its body, so that --help stays fast."""


class CommandLine:
    def __init__(self, name: str, description: str) -> None:
        self._parser = ArgumentParser(name, description=description)
        self._parser.add_argument("--version", action="version", version=f"{name} {__version__}")
        self._commands = self._parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(self, name: str, handler: CommandHandler, summary: str) -> ArgumentParser:
        parser = self._commands.add_parser(name, help=summary, description=summary)
        parser.set_defaults(handler=handler)
        return parser

    def run(self, arguments: Sequence[str] | None) -> int:
        """Run the selected subcommand and return its exit status."""
        args = self._parser.parse_args(arguments)
        args.command_arguments = list(sys.argv[1:] if arguments is None else arguments)
        try:
            return int(args.handler(args) or 0)
        except MienError as error:
            log_error(str(error))
        except ModuleNotFoundError as error:
            log_error(f"{error.name} is not installed; mienctl needs the extra mien[tools]")
        except BrokenPipeError:  # the reader closed the pipe; prevent a second error when stdout is flushed at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            log_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except KeyboardInterrupt:
            return 130
        return 1


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def add_parallel_arguments(parser: ArgumentParser, default_job_count: int | None) -> None:
    parser.add_argument(
        "--jobs",
        type=parse_positive_integer,
        default=default_job_count,
        metavar="N",
        help=f"number of recordings processed in parallel ({default_job_count or 'one per core'})",
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers must see the same files"
    )


def add_force_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="overwrite existing output files")
