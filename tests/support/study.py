"""The study that the `study` fixture cuts from the demo clip. Its people are one woman, so it does not test accuracy."""

from mienctl.cli.main import main

PEOPLE = ["=1+1", "<b>Bo</b>", "Zoë $x^$", "Dee"]
FRAME_COUNT = 24


def run_study_command(verb, study, output, *arguments):
    return main(
        [verb, str(study), "-o", str(output), "--cache", str(study.parent / "cache"), "--jobs", "1", *arguments]
    )
