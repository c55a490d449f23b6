"""mien bench"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine


def add_parser(command_line: CommandLine) -> None:
    parser = command_line.add_command("bench", run, "measure CPU time and memory on this machine")
    parser.add_argument("video", nargs="?", type=Path, help="a video or a directory of photos (the demo clip)")
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="use this bundle instead of the built-in one")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: Namespace) -> None:
    import platform

    import msgspec

    from mien.batch.benchmark import format_benchmark_result, run_benchmark
    from mien.bundle import Bundle
    from mien.core.resources import DEMO_CLIP
    from mien.pipeline import minimize_bundle_memory

    minimize_bundle_memory(bundle := Bundle.load(args.model))
    result = run_benchmark(args.video or DEMO_CLIP, bundle)
    if args.json:
        print(msgspec.json.encode(result).decode())
        return
    print(f"{platform.machine()}, {result.frames} frames, {result.faces:.2f} faces per frame. CPU time per frame:")
    print(format_benchmark_result(result))
    print(f"One core can process {1000 / result.ms:.0f} frames per second.")
