"""mienctl clear-cache"""

from argparse import Namespace

from mien.cli.command_line import CommandLine
from mienctl.cli.study_options import add_cache_argument
from mienctl.study.cache import FeatureCache


def add_command(command_line: CommandLine) -> None:
    add_cache_argument(command_line.add_command("clear-cache", run, "delete the cache that train and evaluate keep"))


def run(args: Namespace) -> None:
    cache = FeatureCache(args.cache)
    entries = cache.clear()
    mebibytes = sum(entry.byte_count for entry in entries) / (1 << 20)
    print(f"Deleted {len(entries)} recordings ({mebibytes:.0f} MiB) from {cache.directory}")
