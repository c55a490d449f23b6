"""Runs an analysis of files, and writes the results in the order of the inputs."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mien.batch.output_writer import OutputPaths, OutputWriter, TableHeaders
from mien.batch.worker import AnalysisJob, FrameCallback, ResultChunk, analyze_in_worker, analyze_input
from mien.bundle import Bundle
from mien.core.config import Config
from mien.core.errors import MienError
from mien.events.rules import EventRules
from mien.outputs.frames import FramesFormat
from mien.outputs.openface import OpenFaceFormat
from mien.outputs.provenance import create_provenance
from mien.pipeline import load_baseline, minimize_bundle_memory
from mien.sources.file_types import detect_input_type, is_photo
from mien.statistics.bins import BinOptions
from mien.statistics.csv_format import format_header

_PHOTOS_PER_TASK = 16


@dataclass(frozen=True)
class AnalysisRequest:
    input_paths: list[Path]
    output_paths: OutputPaths
    config: Config
    config_path: Path | None = None
    neutral_path: Path | None = None
    uses_openface_format: bool = False
    job_count: int = 1
    scheduler: str | None = None
    """The address of a Dask scheduler."""
    bin_seconds: float | None = None
    intervals_path: Path | None = None


class BatchAnalysis:
    """Validates the request on construction, and raises MienError before any input is analyzed."""

    def __init__(self, request: AnalysisRequest) -> None:
        self._request, config, paths = request, request.config, request.input_paths
        bundle_path = Path(config.model).absolute() if config.model else None
        self.bundle = Bundle.load(bundle_path)
        manifest = self.bundle.manifest
        event_settings = config.event_settings
        EventRules(self.bundle, event_settings)  # validates them once, instead of for each input
        frames_format = (
            OpenFaceFormat(manifest, len(paths) > 1) if request.uses_openface_format else FramesFormat(manifest)
        )
        protected_paths = [*paths, bundle_path, request.neutral_path, request.config_path, request.intervals_path]
        bin_options = _create_bin_options(request)
        settings = {
            "model": bundle_path,
            "neutral": request.neutral_path,
            "analysis": config.analysis,
            **msgspec.structs.asdict(event_settings),
            "bin": request.bin_seconds,
            "intervals": request.intervals_path,
        }
        provenance = create_provenance("mien analyze", self.bundle, bundle_path, settings)
        headers = TableHeaders(frames_format.header, format_header(has_intervals=bool(request.intervals_path)))
        self._writer = OutputWriter(request.output_paths, protected_paths, manifest, headers, config.device, provenance)
        if request.output_paths.annotated_video and (len(paths) != 1 or detect_input_type(paths[0]) == "table"):
            raise MienError("--annotate takes one video as its input")
        if request.neutral_path and "table" in map(detect_input_type, paths):
            raise MienError("--neutral cannot be used with a frames CSV, whose AUs are already measured")
        self._job = AnalysisJob(
            bundle_path,
            self.bundle.digest,
            config.analysis,
            event_settings,
            load_baseline(request.neutral_path, self.bundle) if request.neutral_path else None,
            frames_format if request.output_paths.frames else None,
            Path.cwd(),
            bin_options,
        )

    def run(self, chunk_callback: Callable[[ResultChunk], None]) -> None:
        """Analyze all inputs. `chunk_callback` receives each chunk, including those with an input's error."""
        with self._writer:
            for chunk in self._generate_chunks():
                self._writer.write_chunk(chunk)
                chunk_callback(chunk)
            self._writer.finish_video()

    def _generate_chunks(self) -> Iterator[ResultChunk]:
        request, job, paths = self._request, self._job, self._request.input_paths
        frame_callback: FrameCallback | None = None
        if request.output_paths.annotated_video:
            frame_callback = functools.partial(self._writer.write_annotated_frame, zones=job.event_settings.zones)
        if frame_callback or not (request.scheduler or (request.job_count > 1 and len(paths) > 1)):
            if any(detect_input_type(path) != "table" for path in paths):
                minimize_bundle_memory(self.bundle)
            return (chunk for path in paths for chunk in analyze_input(job, self.bundle, path, frame_callback))
        from mien.core.parallel import ordered_map  # multiprocessing is slow to import

        tasks = []
        for are_photos, group in itertools.groupby(paths, is_photo):
            while task := list(itertools.islice(group, _PHOTOS_PER_TASK if are_photos else 1)):
                tasks.append(task)
        worker = functools.partial(analyze_in_worker, job)
        return itertools.chain.from_iterable(ordered_map(worker, tasks, request.job_count, request.scheduler))


def _create_bin_options(request: AnalysisRequest) -> BinOptions | None:
    if not request.output_paths.statistics:
        if request.bin_seconds is not None or request.intervals_path:
            raise MienError("--bin and --intervals need --stats")
        return None
    if not request.intervals_path:
        return BinOptions(request.bin_seconds)
    from mien.intervals.reader import read_interval_file  # its libraries are slow to import

    return BinOptions(request.bin_seconds, read_interval_file(request.intervals_path), len(request.input_paths) > 1)
