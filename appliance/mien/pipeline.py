"""The single path through all stages, for cameras and files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.event_settings import DEFAULT_EVENT_SETTINGS, EventSettings
from mien.core.results import Event, FrameResult
from mien.core.timing import TimingHook, ignore_stage
from mien.events.temporal_pipeline import TemporalPipeline
from mien.measurement.baseline import Baseline
from mien.measurement.measurer import FaceMeasurer, measure_baseline
from mien.sources.file_types import detect_input_type
from mien.sources.files import read_frames
from mien.sources.frame import Frame
from mien.sources.frames_csv import read_measurements
from mien.sources.image import Image


class Pipeline:
    """The state of one stream. `baseline` applies to every face, and `ids` supplies the ids of new faces.

    `is_recording` keeps state that grows with the stream: ids of faces that have left, and `Event.untracked`.
    Raises MienError if `event_settings` do not fit `bundle`.
    """

    def __init__(
        self,
        bundle: Bundle,
        settings: AnalysisSettings,
        baseline: Baseline | None = None,
        ids: Iterator[int] | None = None,
        *,
        event_settings: EventSettings = DEFAULT_EVENT_SETTINGS,
        timing_hook: TimingHook = ignore_stage,
        is_recording: bool = False,
    ) -> None:
        self.measurer = FaceMeasurer(bundle, settings, baseline, ids, timing_hook, remembers_faces=is_recording)
        self.temporal_pipeline = TemporalPipeline(bundle, settings, event_settings, is_recording=is_recording)
        self._timing_hook = timing_hook

    def process_frame(self, frame: Frame) -> FrameResult:
        """Frames must arrive in order of time."""
        measurements = self.measurer.measure_faces(frame)._replace(frame_size=(frame.image.width, frame.image.height))
        result = self.temporal_pipeline.process_measurements(measurements)
        self._timing_hook("gestures, emotions, events")
        return result

    def update_event_settings(self, event_settings: EventSettings) -> list[Event]:
        """Returns the ends of events that are now disabled or removed. On MienError nothing changes."""
        return self.temporal_pipeline.update_event_settings(event_settings)

    def close(self) -> list[Event]:
        """End all open events."""
        return self.temporal_pipeline.close()


class Recording(NamedTuple):
    """After iterating `results`, even up to an error, call `temporal_pipeline.close()` to end the open events."""

    source: str
    results: Iterable[tuple[FrameResult, Image | None]]
    temporal_pipeline: TemporalPipeline


def read_recordings(
    path: Path,
    bundle: Bundle,
    settings: AnalysisSettings,
    baseline: Baseline | None = None,
    event_settings: EventSettings = DEFAULT_EVENT_SETTINGS,
) -> Iterator[Recording]:
    """A video or photo is one recording. A frames CSV may contain several."""
    if detect_input_type(path) != "table":
        pipeline = Pipeline(bundle, settings, baseline, event_settings=event_settings, is_recording=True)
        results = ((pipeline.process_frame(frame), frame.image) for frame in read_frames(path))
        yield Recording(str(path), results, pipeline.temporal_pipeline)
        return
    for source, frames in read_measurements(path, bundle.manifest, settings):
        temporal_pipeline = TemporalPipeline(bundle, settings, event_settings, is_recording=True)
        replayed_results = map(temporal_pipeline.process_measurements, frames)
        yield Recording(source, ((result, None) for result in replayed_results), temporal_pipeline)


def minimize_bundle_memory(bundle: Bundle) -> None:
    """Create all sessions and release their serialized graphs. `bundle` can then only be used for analysis."""
    FaceMeasurer(bundle, AnalysisSettings())
    bundle.release_graphs()


def load_baseline(path: Path, bundle: Bundle) -> Baseline:
    """The baseline from a photo or clip of a neutral face. Raises MienError if no face is detected."""
    if baseline := measure_baseline(bundle, read_frames(path)):
        return baseline
    raise MienError(f"{path}: no face detected for the neutral baseline")
