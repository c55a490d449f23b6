"""Model card tables of event quality: false starts on real negatives, nods and shakes, latency and onsets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.labels import Label
from mien.core.results import FrameResult
from mien.pipeline import read_recordings
from mienctl.datasets import crema, grid
from mienctl.model_card.event_timing import measure_render_timing
from mienctl.model_card.head_gestures import BuhmapTracks, score_uci_tracks

TableRow = Sequence[str | int | float]


class StartCounts(NamedTuple):
    counts: Counter[Label]
    face_seconds: float

    def compute_rate(self, kind: str, *names: str) -> float:
        """Starts per face-minute of `names`, or of all labels of `kind`."""
        labels = (label for label in self.counts if label.kind == kind and (not names or label.name in names))
        return 60 * sum(self.counts[label] for label in labels) / self.face_seconds


def generate_event_tables(data_directory: Path, bundle: Bundle) -> Iterator[tuple[str, list[str], list[TableRow]]]:
    """The name, header and rows of each table."""
    header = ["starts per face-minute", "face-minutes", "emotions", "states", "nods and shakes", "all gestures"]
    yield "false starts", header, [*measure_false_starts(data_directory, bundle)]
    buhmap = BuhmapTracks(data_directory, bundle)
    yield "frame rates", ["BUHMAP, frames per second", "F1 of nod", "F1 of shake"], [*buhmap.score_frame_rates()]
    header = ["BUHMAP, from first movement to event", "events", "median", "90th percentile"]
    yield "delays", header, [*buhmap.measure_delays()]
    yield "UCI", ["UCI, by frame", "F1", "MCC", "AUC"], [*score_uci_tracks(data_directory, bundle)]
    header = ["renders", "rise time", "detected", "median latency", "median onset error", "onsets within 70 ms"]
    yield "event timing", header, [*measure_render_timing(data_directory, bundle)]


def list_negative_clips(data_directory: Path, *, held_out: bool) -> dict[str, list[Path]]:
    """Clips in which no expression was requested, by description. Those not `held_out` are for tuning."""
    crema_clips = [
        clip for clip in crema.list_clips(data_directory) if clip.emotion == "neutral" and clip.held_out == held_out
    ]
    clips = {
        f"CREMA-D, neutral speech, {len({clip.person for clip in crema_clips})} people": [
            clip.path for clip in crema_clips
        ],
        "GRID, read speech": grid.list_speech_clips(data_directory, held_out=held_out),
    }
    if held_out:
        java_directory = data_directory / "evaluate-only" / "java-sed"
        return clips | {"Java-SED, neutral speech, 5 people": sorted(java_directory.glob("*-01_01.mp4"))}
    return clips | {"Intel, walking": sorted((data_directory / "intel-sample-videos").glob("*walking*.mp4"))}


def measure_false_starts(data_directory: Path, bundle: Bundle) -> Iterator[TableRow]:
    for description, paths in list_negative_clips(data_directory, held_out=True).items():
        recordings = (recording for path in paths for recording in read_recordings(path, bundle, AnalysisSettings()))
        starts = count_starts([result for result, _ in recording.results] for recording in recordings)
        selections = ("emotion",), ("state",), ("gesture", "nod", "shake"), ("gesture",)
        rates = (f"{starts.compute_rate(*selection):.1f}" for selection in selections)
        yield description, f"{starts.face_seconds / 60:.1f}", *rates


def count_starts(recordings: Iterable[list[FrameResult]]) -> StartCounts:
    counts, face_seconds = Counter[Label](), 0.0
    for results in recordings:
        frame_period = (results[-1].time - results[0].time) / max(len(results) - 1, 1)
        face_seconds += frame_period * sum(len(result.faces) for result in results)
        events = (event for result in results for event in result.events)
        counts.update(Label(event.kind, event.name) for event in events if event.phase == "start")
    return StartCounts(counts, face_seconds)
