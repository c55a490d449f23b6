"""Running the bundle under test through the same pipeline as `mien analyze`."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.measurements import FaceMeasurement
from mien.core.results import Event, FrameResult
from mien.outputs.summary import Summary
from mien.pipeline import Pipeline, load_baseline, read_recordings
from mien.sources.frame import Frame
from mien.sources.image import Image

T = TypeVar("T")


@dataclass(frozen=True)
class ClipResult:
    frames: list[FrameResult]
    events: list[Event]
    label: str | None
    """The summary's emotion for the longest-tracked face."""

    @property
    def seconds(self) -> float:
        return (self.frames[-1].time - self.frames[0].time) * len(self.frames) / max(len(self.frames) - 1, 1)

    @property
    def measurements(self) -> list[FaceMeasurement | None]:
        """The first face of each frame."""
        return [frame.faces[0].measurement if frame.faces else None for frame in self.frames]

    def get_events(self, phase: str, *names: str) -> list[Event]:
        return [event for event in self.events if event.phase == phase and event.name in names]


class BundleRunner:
    """`max_item_count` limits the clips or photos of each test, for a quick trial."""

    def __init__(self, data_directory: Path, bundle: Bundle, max_item_count: int | None = None) -> None:
        self.data_directory, self.bundle, self.max_item_count = data_directory, bundle, max_item_count
        self.aus = bundle.manifest.aus
        self.analyze_file = functools.cache(self._analyze_file)
        self._load_baseline = functools.cache(load_baseline)

    def limit_items(self, items: Sequence[T], max_count: int | None = None) -> Sequence[T]:
        """A fixed random sample, in order, of at most `max_count` and `max_item_count` items."""
        count = min(max_count or len(items), self.max_item_count or len(items))
        return [items[index] for index in sorted(np.random.default_rng(0).permutation(len(items))[:count])]

    def analyze_frames(self, frames: Iterable[Frame]) -> ClipResult:
        pipeline = Pipeline(self.bundle, AnalysisSettings())
        return self._summarize([*map(pipeline.process_frame, frames)], pipeline.close())

    def analyze_photo(self, image: Image) -> ClipResult:
        """Of the largest face."""
        pipeline = Pipeline(self.bundle, AnalysisSettings(max_faces=1))
        return self._summarize([pipeline.process_frame(Frame(0, 0.0, image, is_photo=True))], [])

    def measure_photo(self, image: Image) -> FaceMeasurement | None:
        return self.analyze_photo(image).measurements[0]

    def get_intensities(self, faces: Iterable[FaceMeasurement | None], au: str) -> Array:
        """Shape (faces,); NaN where there is no face."""
        return np.array([face.intensity[self.aus.index(au)] if face else np.nan for face in faces])

    def get_signals(self, faces: Iterable[FaceMeasurement | None], name: str) -> Array:
        """Shape (faces,); NaN where there is no face, or if the bundle lacks the signal."""
        names = self.bundle.manifest.signals
        return np.array([face.signals[names.index(name)] if face and name in names else np.nan for face in faces])

    def _analyze_file(self, path: Path, neutral: Path | None = None) -> ClipResult:
        baseline = self._load_baseline(neutral, self.bundle) if neutral else None
        recording = next(read_recordings(path, self.bundle, AnalysisSettings(), baseline))
        return self._summarize([result for result, _ in recording.results], recording.temporal_pipeline.close())

    def _summarize(self, frames: list[FrameResult], final_events: list[Event]) -> ClipResult:
        summary = Summary(self.bundle, "")
        for frame in frames:
            summary.add_result(frame)
        events = [event for frame in frames for event in frame.events] + final_events
        return ClipResult(frames, events, max(summary.compute_rows(), key=lambda row: row.tracked).emotion)
