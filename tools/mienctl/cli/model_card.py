"""mienctl model-card"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, parse_positive_integer
from mien.core.atomic_write import OutputFile
from mien.core.errors import MienError, log_error


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("model-card", run, "measure a bundle for the model card")
    parser.add_argument("data", type=Path, metavar="DATA", help="the directory of data sets that the model card lists")
    parser.add_argument("--model", type=Path, metavar="BUNDLE")
    parser.add_argument("--section", nargs="+", action="extend", metavar="NAME", help="only these, such as crema-d")
    parser.add_argument("--heads", type=Path, metavar="DIR", help="compare the bundles that train-default wrote here")
    parser.add_argument("--peer-python", type=Path, metavar="PYTHON", help="one that has mediapipe; else one is set up")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--update", type=Path, metavar="CARD.md", help="also replace the tables in this card")
    mode.add_argument("--limit", type=parse_positive_integer, metavar="N", help="a quick trial on N files of each test")


def run(args: Namespace) -> None:
    from mien.bundle import Bundle
    from mienctl.benchmarks.peers import install_peer
    from mienctl.model_card.runner import BundleRunner
    from mienctl.model_card.sections import SectionOptions, create_sections
    from mienctl.model_card.tables import replace_table

    if not (args.data / "london").is_dir():
        raise MienError(f"{args.data}: lacks the data sets that the model card lists")
    sections = create_sections(SectionOptions(args.heads, lambda: args.peer_python or install_peer("mediapipe")))
    if unknown_names := set(args.section or ()) - sections.keys():
        raise MienError(f"--section {min(unknown_names)}: must be one of {', '.join(sections)}")
    runner = BundleRunner(args.data, Bundle.load(args.model), args.limit)
    for name in args.section or sections:
        for table in sections[name](runner):
            print(f"<!-- {table.name} -->\n{table.to_markdown()}\n<!-- end -->\n", flush=True)
            if not args.update:
                continue
            card, has_table = replace_table(args.update.read_text("utf-8"), table)
            if has_table:
                OutputFile(args.update, force=True).write_text(card)
            else:
                log_error(f"{args.update}: has no <!-- {table.name} --> comment, so that table is only printed")
