"""Analysis of one input, in the main process or in a worker."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.event_settings import EventSettings
from mien.core.frame_columns import FrameColumns
from mien.core.results import Event, FrameResult
from mien.events.rules import EventRules
from mien.measurement.baseline import Baseline
from mien.outputs.frames import FramesFormat
from mien.outputs.openface import OpenFaceFormat
from mien.outputs.summary import Summary, SummaryRow
from mien.pipeline import Recording, read_recordings
from mien.sources.image import Image
from mien.statistics.bins import BinOptions
from mien.statistics.collector import StatisticsCollector
from mien.statistics.csv_format import StatisticsBlock

_FRAMES_PER_CHUNK = 50

FrameCallback = Callable[[FrameResult, Image], None]


class OutputError(MienError):
    """A failure of a FrameCallback. Unlike a bad input, it stops the run."""


@dataclass(frozen=True)
class AnalysisJob:
    """The parameters that all inputs share. It is pickled for workers."""

    bundle_path: Path | None
    bundle_digest: str
    settings: AnalysisSettings
    event_settings: EventSettings
    baseline: Baseline | None
    frames_format: FramesFormat | OpenFaceFormat | None
    working_directory: Path
    bin_options: BinOptions | None = None
    """None disables the statistics."""


@dataclass
class ResultChunk:
    """Consecutive results of one input. Its last chunk has `is_final` set and holds no results."""

    source: str
    time: float = 0.0
    rows: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    summary_rows: list[SummaryRow] = field(default_factory=list)
    statistics: list[StatisticsBlock] = field(default_factory=list)
    warning: str | None = None
    error: str | None = None
    is_final: bool = False


def analyze_in_worker(job: AnalysisJob, paths: list[Path]) -> list[ResultChunk]:
    with contextlib.chdir(job.working_directory):
        bundle = Bundle.load_cached(job.bundle_path, job.bundle_digest)
        return [chunk for path in paths for chunk in analyze_input(job, bundle, path)]


def analyze_input(
    job: AnalysisJob, bundle: Bundle, path: Path, frame_callback: FrameCallback | None = None
) -> Iterator[ResultChunk]:
    """A bad input does not raise: its error is in the final chunk."""
    final_chunk = ResultChunk(str(path), is_final=True)
    try:
        for recording in read_recordings(path, bundle, job.settings, job.baseline, job.event_settings):
            yield from _analyze_recording(job, bundle, recording, frame_callback)
    except OutputError:
        raise
    except MienError as error:
        final_chunk.error = str(error)
    except Exception as error:  # one input must not stop the others
        final_chunk.error = f"{path}: failed with {type(error).__name__}: {error}"
    yield final_chunk


def _analyze_recording(
    job: AnalysisJob, bundle: Bundle, recording: Recording, frame_callback: FrameCallback | None
) -> Iterator[ResultChunk]:
    collector = None
    try:
        collector = _create_collector(job, bundle, recording.source)
    except MienError as error:  # the other outputs do not depend on the intervals
        yield ResultChunk(recording.source, error=str(error))
    builder = _ChunkBuilder(job, recording.source, Summary(bundle, recording.source), collector)
    results, failure = list[FrameResult](), None
    try:
        for result, image in recording.results:
            if frame_callback and image:
                frame_callback(result, image)
            results.append(result)
            if len(results) == _FRAMES_PER_CHUNK or result.frame == 0:
                chunk_results, results = results, []
                yield builder.build_chunk(chunk_results)
    except Exception as error:  # the results before it are still written
        failure = error
    chunk = builder.build_chunk(results)
    chunk.events += (final_events := recording.temporal_pipeline.close())
    try:
        chunk.statistics = collector.compute_blocks(final_events) if collector else []
    except MienError as error:
        failure = error
    chunk.summary_rows, chunk.warning = builder.summary.compute_rows(), builder.get_warning()
    yield chunk
    if failure:
        raise failure


class _ChunkBuilder:
    """Formats and accumulates the results of one recording, many frames at a time for cache locality."""

    def __init__(self, job: AnalysisJob, source: str, summary: Summary, collector: StatisticsCollector | None) -> None:
        self._job, self._source, self.summary, self._collector = job, source, summary, collector
        self._max_excess_face_count, self._lacks_frame_size = 0, False

    def build_chunk(self, results: list[FrameResult]) -> ResultChunk:
        chunk = ResultChunk(self._source)
        for result in results:
            self.summary.add_result(result)
            if self._collector:
                self._collector.add_result(result)
            chunk.time = result.time
            chunk.events += result.events
            if result.face_count > len(result.faces):
                self._max_excess_face_count = max(self._max_excess_face_count, result.face_count)
            self._lacks_frame_size |= bool(result.faces) and not result.frame_size
        if results and self._job.frames_format:
            chunk.rows.append(self._job.frames_format.format_rows(self._source, results))
        return chunk

    def get_warning(self) -> str | None:
        if face_count := self._max_excess_face_count:
            return (
                f"{self._source}: up to {face_count} faces are in view, and those beyond max_faces were left out; "
                "raise analysis.max_faces in a --config file to analyze them"
            )
        if self._lacks_frame_size and self._job.event_settings.zones:
            return f"{self._source}: zones are unknown, because the file has no frame_width and frame_height columns"
        return None


def _create_collector(job: AnalysisJob, bundle: Bundle, source: str) -> StatisticsCollector | None:
    if not job.bin_options:
        return None
    labels = EventRules(bundle, job.event_settings).labels
    return StatisticsCollector(source, FrameColumns(labels, bundle.manifest.signals), job.bin_options)
