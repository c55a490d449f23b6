"""The arguments that `train` and `evaluate` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mien.cli.command_line import add_force_argument, add_parallel_arguments, parse_positive_integer
from mienctl.study.cache import DEFAULT_LIMIT_GIB, FeatureCache

if TYPE_CHECKING:
    from mienctl.study.sessions import TrackingOptions
    from mienctl.training.study import TrainingOptions


def add_study_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY.csv")
    parser.add_argument(
        "--head",
        action="append",
        default=[],
        metavar="[AU=]KIND",
        help="network (the default), sift-svm, gabor-svm or rules",
    )
    parser.add_argument(
        "--from", dest="base", type=Path, metavar="BUNDLE", help="the bundle to start from; the default if omitted"
    )
    add_cache_argument(parser)
    parser.add_argument(
        "--cache-limit",
        type=parse_positive_integer,
        default=DEFAULT_LIMIT_GIB,
        metavar="GIB",
        help="the size to which the cache is reduced after the run (%(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0)
    add_parallel_arguments(parser, None)
    add_force_argument(parser)


def add_cache_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--cache", type=Path, metavar="DIR", help="the cache of tracked recordings")


def create_options(args: Namespace) -> tuple["TrackingOptions", "TrainingOptions"]:
    from mienctl.study.sessions import TrackingOptions
    from mienctl.training.study import TrainingOptions, parse_head_kinds

    cache, head_kinds = FeatureCache(args.cache, args.cache_limit), parse_head_kinds(args.head)
    uses_paper_heads = any(kind != "network" for kind in head_kinds.values())
    return TrackingOptions(args.base, cache, args.jobs, args.scheduler, uses_paper_heads), TrainingOptions(
        head_kinds, args.seed
    )
