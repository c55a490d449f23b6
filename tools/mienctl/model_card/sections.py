"""The model card's sections, by the names that `--section` takes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from mienctl.model_card import (
    emotions,
    events,
    everyday_photos,
    eyes,
    occlusion,
    openface,
    renders,
    shoulders,
    sides,
    studio_photos,
)
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Table


class SectionOptions(NamedTuple):
    heads_directory: Path | None
    get_peer_python: Callable[[], Path]
    """Returns an interpreter that has mediapipe."""


def create_sections(options: SectionOptions) -> dict[str, Callable[[BundleRunner], Iterable[Table]]]:
    heads_directory = options.heads_directory
    return {
        "crema-d": emotions.measure_crema,
        "java-sed": emotions.measure_java_sed,
        "training": emotions.measure_java_sed_training,
        "fer2013": everyday_photos.measure_fer2013,
        "fairface": everyday_photos.measure_fairface,
        "london": studio_photos.measure_london,
        "groups": studio_photos.measure_london_groups,
        "pose": studio_photos.measure_poses,
        "openface": openface.measure_openface_agreement,
        "renders": renders.measure_renders,
        "sides": sides.measure_sides,
        "heads": lambda runner: renders.compare_heads(runner, heads_directory) if heads_directory else (),
        "eyes": lambda runner: eyes.measure_eyes(runner, options.get_peer_python),
        "occlusion": occlusion.measure_occlusion,
        "shoulders": shoulders.measure_shoulders,
        "events": lambda runner: (
            Table(*table) for table in events.generate_event_tables(runner.data_directory, runner.bundle)
        ),
    }
