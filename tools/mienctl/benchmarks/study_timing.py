"""Timing the research commands on a study of Girard et al.'s size, and on an hour's conversation."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.frame_columns import FrameColumns
from mien.core.resources import DEMO_CLIP
from mien.pipeline import read_recordings
from mien.statistics.bins import BinOptions
from mien.statistics.collector import StatisticsCollector
from mienctl.benchmarks.command_timing import Timing, time_command
from mienctl.benchmarks.conversation import simulate_conversation
from mienctl.study.cache import TRACKS_FILE, create_entry
from mienctl.study.extraction import (
    FEATURES_FILE,
    ExtractionTask,
    TrackedRecording,
    extract_recording,
    has_face_network,
)

_PERSON_COUNT, _FRAME_COUNT = 80, 5000
_AUS = [f"AU{number:02}" for number in (1, 2, 6, 7, 10, 11, 12, 14, 15, 17, 23, 24)]


def time_study(directory: Path) -> Iterator[Timing]:
    """Tracking is not timed: everyone's cache entry repeats the demo clip, with codes that are its AUs plus noise."""
    bundle, rng, cache = Bundle.load(), np.random.default_rng(0), directory / "cache"

    def create_task(video: Path) -> ExtractionTask:
        return ExtractionTask(video, None, None, bundle.digest, not has_face_network(bundle), cache)

    if isinstance(entry_path := extract_recording(create_task(DEMO_CLIP)), str):
        raise MienError(entry_path)
    clip = TrackedRecording.load(entry_path)
    order = np.arange(_FRAME_COUNT) % len(clip.rows)
    rows = clip.rows[order]
    rows["frame"] = np.arange(_FRAME_COUNT)
    np.fromfile(entry_path / FEATURES_FILE, clip.feature_dtype)[order].tofile(directory / FEATURES_FILE)
    with np.load(entry_path / TRACKS_FILE) as stored:
        tracks = {**stored, "times": rows["frame"] / 30, "rows": rows}
    intensity = rows["intensity"][:, [*map(bundle.manifest.aus.index, _AUS)]]
    lines = ["video,person,labels,gender"]
    for person in range(_PERSON_COUNT):
        (video := directory / f"{person}.mp4").touch()
        with create_entry(create_task(video).get_entry_path()) as partial_path:
            os.link(directory / FEATURES_FILE, partial_path / FEATURES_FILE)
            np.savez(partial_path / TRACKS_FILE, **tracks)
        codes = np.nan_to_num(intensity + rng.normal(0.4, 0.9, intensity.shape)).round().clip(0, 5)
        table, header = np.column_stack([rows["frame"], codes]), ",".join(["frame", *_AUS])
        np.savetxt(video.with_suffix(".csv"), table, "%d", ",", header=header, comments="")
        lines.append(f"{person}.mp4,{person},{person}.csv,{'fm'[person % 2]}")
    (study := directory / "STUDY.csv").write_text("\n".join(lines))
    for command in ("train", "evaluate"):
        title = f"mienctl {command}, {_PERSON_COUNT} people, {_PERSON_COUNT * _FRAME_COUNT:,} frames"
        yield time_command(
            title, "mienctl", command, study, "-o", directory / command, "--cache", cache, "--cache-limit", 100
        )


def time_conversation(directory: Path) -> Iterator[Timing]:
    """Three simulated faces for an hour at 30 frames a second."""
    source, frames, events, report = (directory / name for name in ("in.csv", "frames.csv", "e.jsonl", "report.html"))
    simulate_conversation(3600, 3).to_csv(source, index=False)
    yield time_command(
        "mien analyze, an hour of three faces as a frames CSV",
        "mien",
        "analyze",
        source,
        "-o",
        frames,
        "--events",
        events,
    )
    yield from _time_statistics(source)
    timing = time_command("mienctl report --events", "mienctl", "report", frames, "--events", events, "-o", report)
    yield timing._replace(title=f"{timing.title}, into {report.stat().st_size / 1e6:.1f} MB")


def _time_statistics(frames_path: Path) -> Iterator[Timing]:
    """Only the time inside the statistics: as a difference between two runs, it would be lost in their noise."""
    bundle, options = (
        Bundle.load(),
        {"--stats": BinOptions(), "--stats --bin 60": BinOptions(60), "--stats --bin 10": BinOptions(10)},
    )
    columns = FrameColumns(bundle.manifest.labels, bundle.manifest.signals)
    collectors = {name: StatisticsCollector("", columns, own) for name, own in options.items()}
    seconds = dict.fromkeys(options, 0.0)
    for recording in read_recordings(frames_path, bundle, AnalysisSettings()):
        for result, _ in recording.results:
            for name, collector in collectors.items():
                start = time.process_time()
                collector.add_result(result)
                seconds[name] += time.process_time() - start
    for name, collector in collectors.items():
        start = time.process_time()
        byte_count = sum(
            len(text) for block in collector.compute_blocks([]) for text in block.format_rows(has_intervals=False)
        )
        total = seconds[name] + time.process_time() - start
        yield Timing(f"added by {name}, into {byte_count / 1e6:.1f} MB", np.nan, total, np.nan)
