"""mienctl evaluate"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, parse_positive_integer
from mien.core.errors import MienError, log_error
from mienctl.cli.study_options import add_study_arguments, create_options


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("evaluate", run, "cross-validate by person, into a report")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--folds", type=parse_positive_integer, default=10, metavar="N", help="at most (%(default)s)")
    parser.add_argument("--no-learning-curve", action="store_true", help="skip the fits on fewer people")
    add_study_arguments(parser)


def run(args: Namespace) -> int:
    from mien.bundle import Bundle
    from mien.outputs.provenance import create_provenance
    from mienctl.evaluation.cross_validation import cross_validate
    from mienctl.evaluation.output_files import EvaluationFiles
    from mienctl.evaluation.scoring import MEAN
    from mienctl.evaluation.weights import describe_head_speed_reliance
    from mienctl.study.sessions import open_sessions
    from mienctl.study.study_file import read_study

    tracking_options, training_options = create_options(args)
    study = read_study(args.study)
    if args.output.exists() and not args.output.is_dir():
        raise MienError(f"{args.output}: is not a directory")
    files = EvaluationFiles(args.output, [args.study, *study.files], force=args.force)
    if min(args.folds, len({row.person for row in study.rows})) < 2:
        raise MienError(f"{args.study}: evaluation tests on held-out people, so it needs two people and two folds")
    base = Bundle.load(args.base)
    provenance = create_provenance(
        "mienctl evaluate", base, args.base, training_options._asdict() | {"folds": args.folds}
    )
    with open_sessions(study, base, tracking_options) as (sessions, errors):
        evaluation = cross_validate(
            sessions, base, training_options, args.folds, with_learning_curve=not args.no_learning_curve
        )
    if not evaluation.scores.table:
        raise MienError(f"{args.study}: has no label that can be scored")
    files.write_evaluation(args.study.name, evaluation, errors, provenance)
    for (kind, name), row in evaluation.scores.table.items():
        for metric in ("mcc", "recall") if name == MEAN else ():
            if values := [f"{source} {estimate.value:.2f}" for (source, key), estimate in row.items() if key == metric]:
                print(f"{kind}: mean {metric} {', '.join(values)}")
    if warning := describe_head_speed_reliance(evaluation.weights):
        log_error(f"Warning: {warning}")
    print(f"Wrote {args.output / 'report.html'}, with scores.csv, people.csv, predictions.csv and folds.csv")
    return 1 if errors else 0
