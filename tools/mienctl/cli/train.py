"""mienctl train"""

import itertools
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path

from mien.cli.command_line import CommandLine
from mien.core.errors import MienError, log_error
from mienctl.cli.arguments import parse_version
from mienctl.cli.study_options import add_study_arguments, create_options


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("train", run, "train a bundle on your own coded recordings")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="BUNDLE")
    parser.add_argument("--version", type=parse_version, metavar="V", help="0.DATE.TIME if omitted")
    add_study_arguments(parser)


def run(args: Namespace) -> int:
    from mien.bundle import Bundle
    from mien.core.atomic_write import OutputFile
    from mien.emotions.classifier import NEUTRAL
    from mien.outputs.provenance import create_provenance
    from mien.updates.packing import write_bundle
    from mienctl.study.sessions import open_sessions
    from mienctl.study.study_file import read_study
    from mienctl.training.study import train_bundle

    tracking_options, training_options = create_options(args)
    study = read_study(args.study)
    output = OutputFile(args.output, input_paths=[args.study, args.base, *study.files], force=args.force)
    base = Bundle.load(args.base)
    provenance = create_provenance("mienctl train", base, args.base, training_options._asdict())
    with open_sessions(study, base, tracking_options) as (sessions, errors):
        bundle, labels = train_bundle(base, sessions, training_options, provenance)
    if untrained := sorted(label.name for label in study.labels - set(labels) if label.name != NEUTRAL):
        log_error(f"Not trained, with too few tracked frames with or without them: {', '.join(untrained)}")
    if not labels:
        raise MienError(
            f"{args.study}: nothing can be trained; a label needs tracked examples both with and without it"
        )
    # Later training gives a higher version, and any explicit version from 1 up is higher still.
    version = args.version or datetime.now(UTC).strftime("0.%Y%m%d.%H%M%S")
    write_bundle(bundle, version, output)
    print(f"Wrote {args.output}, version {version}")
    for kind, group in itertools.groupby(labels, lambda label: label.kind):
        print(f"Trained {kind}: {', '.join(label.name for label in group)}")
    return 1 if errors else 0
