"""mienctl train-default"""

import time
from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("train-default", run, "train the default bundle from open data")
    parser.add_argument("data", type=Path, metavar="DATA", help="the directory of data sets that the model card lists")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--heads", type=Path, metavar="DIR", help="also write a bundle for each of the papers' heads")
    parser.add_argument(
        "--work", type=Path, default=Path("build/training"), metavar="DIR", help="for finished stages (%(default)s)"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of samples and steps")
    parser.add_argument("--renders", type=int, metavar="N", help="renders for the teacher and the papers' heads")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--force", action="store_true", help="replace bundles that exist")


def run(args: Namespace) -> None:
    from mien.core.atomic_write import OutputFile
    from mienctl.benchmarks.peers import LEGACY_REQUIREMENT, get_offline_command, install_peer
    from mienctl.export.package import check_trained_directory, write_trained_files
    from mienctl.training.default import train_default_bundles
    from mienctl.training.network.stages import NetworkTraining
    from mienctl.training.paper_bundles import PAPER_KINDS, TEACHER_KIND

    start_time = time.monotonic()

    def report(message: str) -> None:
        print(f"{(time.monotonic() - start_time) / 60:5.1f} min  {message}", flush=True)

    def get_mediapipe_command() -> list[str | Path]:
        return get_offline_command(install_peer(LEGACY_REQUIREMENT))

    check_trained_directory(args.output, force=args.force)
    kinds = (*PAPER_KINDS, TEACHER_KIND) if args.heads else ()
    head_files = {kind: OutputFile(args.heads / f"{kind}.mien", force=args.force) for kind in kinds}
    training = NetworkTraining(args.data, args.work, get_mediapipe_command, report, args.seed, args.scale)
    default, head_bundles = train_default_bundles(training, args.renders, with_paper_heads=bool(kinds))
    write_trained_files(default, args.output)
    for kind, head_file in head_files.items():
        head_file.write_bytes(head_bundles[kind].to_bytes())
    report(f"Wrote {args.output}. Install the package again to use it.")
