"""Whether the AUs of a covered region are unknown, and those of an uncovered one are not."""

from collections.abc import Iterable, Iterator

import numpy as np

from mien.core.measurements import FaceMeasurement
from mienctl.model_card import overlays
from mienctl.model_card.clip_sets import list_held_out_crema, list_java_sed
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Row, Table, format_fraction

_REGION_AUS = {"eyes": ("AU05", "AU07", "AU45"), "mouth": ("AU12", "AU15", "AU25")}
_OVERLAYS = {
    "a box over the mouth": overlays.draw_mouth_box,
    "a mask": overlays.draw_mask,
    "a hand over the mouth": overlays.draw_hand,
    "a box over the eyes": overlays.draw_eye_box,
    "sunglasses": overlays.draw_sunglasses,
    "clear glasses": overlays.draw_glasses,
}
_FIRST_COVERED_FRAME = 10
_OVERLAID_CLIPS_PER_SET = 8


def measure_occlusion(runner: BundleRunner) -> Iterator[Table]:
    """The overlays are drawn on a sample of the real clips of held-out people, from their eleventh frame on."""
    clip_sets = {
        "CREMA-D": [clip.path for clip in list_held_out_crema(runner.data_directory)],
        "Java-SED": [*list_java_sed(runner.data_directory)],
    }
    rows = [
        _create_row(
            runner,
            f"nothing, all clips of {name}",
            (face for path in runner.limit_items(paths) for face in runner.analyze_file(path).measurements),
        )
        for name, paths in clip_sets.items()
    ]
    clips = [path for paths in clip_sets.values() for path in runner.limit_items(paths, _OVERLAID_CLIPS_PER_SET)]
    for name, overlay in _OVERLAYS.items():
        videos = (
            overlays.generate_overlaid_frames(runner, clip, overlay, seed, _FIRST_COVERED_FRAME)
            for seed, clip in enumerate(clips)
        )
        faces = (face for video in videos for face in runner.analyze_frames(video).measurements[_FIRST_COVERED_FRAME:])
        rows.append(_create_row(runner, name, faces))
    header = [
        f"drawn on {len(clips)} real clips",
        "frames tracked",
        *(f"of those, AUs of the {region} unknown" for region in _REGION_AUS),
    ]
    yield Table("occlusion", header, rows)


def _create_row(runner: BundleRunner, title: str, measurements: Iterable[FaceMeasurement | None]) -> Row:
    faces = [*measurements]
    tracked = [face for face in faces if face]
    intensities = (np.array([runner.get_intensities(tracked, au) for au in aus]) for aus in _REGION_AUS.values())
    unknown_fractions = (format_fraction(np.asarray(np.isnan(region).all(0))) for region in intensities)
    return title, format_fraction([*map(bool, faces)]), *unknown_fractions
