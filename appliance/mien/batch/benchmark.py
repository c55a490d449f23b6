"""Measures the CPU time of each pipeline stage."""

from pathlib import Path

import msgspec

from mien.batch.discovery import expand_inputs
from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.memory import get_peak_memory_mib
from mien.core.timing import StageTimer
from mien.pipeline import Pipeline
from mien.sources.files import read_frames

_DECODING_STAGE = "decoding and the rest"


class BenchmarkResult(msgspec.Struct):
    frames: int
    faces: float
    """The mean number per frame."""
    ms: float
    """CPU milliseconds per frame in all threads, including decoding."""
    stages: dict[str, float]
    """The same for each stage."""
    peak_mib: float | None


def run_benchmark(path: Path, bundle: Bundle) -> BenchmarkResult:
    """`path` is a video, a photo, or a directory of them. Each file gets its own pipeline, as in `mien analyze`."""
    input_paths, errors = expand_inputs([path])
    if errors:
        raise MienError("\n".join(errors))
    timer = StageTimer()
    face_counts: list[int] = []
    for input_path in input_paths:
        pipeline = Pipeline(bundle, AnalysisSettings(), timing_hook=timer.record_stage, is_recording=True)
        for frame in read_frames(input_path):
            if not face_counts:  # loading the models and the decoder library is not a per-frame cost
                timer.reset()
            timer.record_stage(_DECODING_STAGE)
            face_counts.append(len(pipeline.process_frame(frame).faces))
    frame_count = len(face_counts)
    stages = {name: 1000 * seconds / frame_count for name, seconds in timer.seconds_by_stage.items()}
    return BenchmarkResult(
        frame_count, sum(face_counts) / frame_count, sum(stages.values()), stages, get_peak_memory_mib()
    )


def format_benchmark_result(result: BenchmarkResult) -> str:
    rows = {f"  {name}": ms for name, ms in result.stages.items()} | {"mien": result.ms}
    lines = [f"{name:<30}{ms:7.2f} ms" for name, ms in rows.items()]
    return "\n".join([*lines, f"{'peak memory':<30}{result.peak_mib:7.0f} MiB"])
