"""Shoulder gestures on warped images, and false ones in real clips. No labelled real shrugs are available."""

from collections.abc import Iterator

import numpy as np

from mien.sources.files import read_frames
from mienctl.model_card.clip_sets import list_java_sed
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Row, Table, compute_mean, format_fraction
from mienctl.synthesis.shrugs import FPS, MOTIONS, START, generate_warped_frames

_GESTURES = ("shoulder_up", "shoulder_down", "shoulder_shake")
_CASES = [*((name, False) for name in MOTIONS), ("shoulder_up", True), ("head dips", True), ("body rises", True)]
"""The motion, and whether there is a shelf behind the neck."""
_MAX_SUBJECT_COUNT = 10


def measure_shoulders(runner: BundleRunner) -> Iterator[Table]:
    yield _measure_warped_shrugs(runner)
    yield _measure_false_events(runner)


def _measure_warped_shrugs(runner: BundleRunner) -> Table:
    """On the first frame of each clip in which both shoulders are known."""
    clips = [path for path in list_java_sed(runner.data_directory) if path.stem[3:8] == "01-01"]
    clips += sorted((runner.data_directory / "intel-sample-videos" / "asl").glob("*.mkv"))[::7]
    clips += sorted((runner.data_directory / "grid-sample").glob("*.mpg"))
    subjects = []
    for clip in runner.limit_items(clips):
        pairs = zip(runner.analyze_file(clip).measurements[:10], read_frames(clip), strict=False)
        subjects += [
            (frame.image.to_bgr_array(), face.box)
            for face, frame in pairs
            if face and np.isfinite(face.shoulders).all()
        ][:1]
    subjects = [*runner.limit_items(subjects, _MAX_SUBJECT_COUNT)]
    rows: list[Row] = []
    for name, has_shelf in _CASES if subjects else []:
        results = [
            runner.analyze_frames(generate_warped_frames(*subject, MOTIONS[name], shelf=has_shelf))
            for subject in subjects
        ]
        is_gesture = name in _GESTURES
        starts = [result.get_events("start", *([name] if is_gesture else _GESTURES)) for result in results]
        delays = [events[0].t - START for events in starts if events]
        before, after = (
            np.array(
                [
                    face.shoulders if (face := result.measurements[round(time * FPS)]) else [np.nan] * 4
                    for result in results
                ]
            )
            for time in (START - 0.2, START + 0.7)
        )
        changes = [f"{np.nanmean(change):+.1f} ± {np.nanstd(change):.1f}" for change in np.hsplit(after - before, 2)]
        rows.append(
            (
                name + ", before a shelf" * has_shelf,
                "its own" if is_gesture else "none",
                format_fraction([*map(bool, starts)]),
                f"{np.median(delays):.2f} s" if delays and is_gesture else "",
                *(["", ""] if "shake" in name else changes),
            )
        )
    return Table(
        "shrugs",
        ["warped image", "expected event", "gave an event", "delay", "change of rise, %", "change of angle, °"],
        rows,
    )


def _measure_false_events(runner: BundleRunner) -> Table:
    """Nobody was asked to shrug in these clips, though signers lift their arms and actors their shoulders."""
    intel_directory = runner.data_directory / "intel-sample-videos"
    clip_sets = {
        "GRID": sorted((runner.data_directory / "grid-sample").glob("*.mpg")),
        "Java-SED": [*list_java_sed(runner.data_directory)],
        "Intel, turning and walking": sorted(intel_directory.glob("*.mp4")),
        "Intel, signing": sorted(intel_directory.glob("asl/*.mkv")),
    }
    rows = []
    for name, paths in clip_sets.items():
        results = [*map(runner.analyze_file, runner.limit_items(paths))]
        known = compute_mean(
            [np.isfinite(face.shoulders[:2]).all() for own in results for face in own.measurements if face]
        )
        count, seconds = (
            sum(len(own.get_events("start", *_GESTURES)) for own in results),
            sum(own.seconds for own in results),
        )
        rows.append((name, f"{known:.0%}", f"{60 * count / seconds:.1f} ({count} in {seconds:.0f} s)"))
    return Table(
        "shoulder alarms", ["real video", "frames with both shoulders known", "shoulder events a minute"], rows
    )
