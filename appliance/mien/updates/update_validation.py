"""Validation of a pushed bundle in a subprocess, whose crash or hang does not affect the daemon."""

import io
import statistics
import subprocess
import sys
import time
from dataclasses import replace

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.memory import get_peak_memory_mib
from mien.pipeline import Pipeline
from mien.sources.frame import Frame
from mien.updates.self_test import read_self_test_frames, run_self_test

VALIDATION_TIMEOUT = 60
MAX_MEMORY_MIB = 300
MAX_SLOWDOWN = 8
"""Relative to the built-in bundle's CPU time per frame on the same board."""
_DATA_SEGMENT_LIMIT = 1 << 30
_TIMED_FRAME_COUNT = 12
_EXIT_REFUSED = 3


def validate_bundle(data: bytes) -> None:
    """Raise MienError if the bundle fails its self-test or exceeds the time or memory budget."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        result = subprocess.run(command, input=data, capture_output=True, timeout=VALIDATION_TIMEOUT, check=False)
    except subprocess.TimeoutExpired as error:
        raise MienError(f"the bundle's self-test did not finish within {VALIDATION_TIMEOUT} s") from error
    if result.returncode:
        is_refused = result.returncode == _EXIT_REFUSED
        reason = result.stdout.decode(errors="replace").strip()[:500] if is_refused else "the process crashed"
        raise MienError(f"the bundle failed its self-test: {reason}")


def _validate_in_this_process(data: bytes) -> None:
    bundle = Bundle.read(io.BytesIO(data), "the update")
    frame = replace(read_self_test_frames(bundle)[0], is_photo=False)
    run_self_test(bundle)
    frame_seconds = _measure_frame_seconds(bundle, frame)
    if (peak_mib := get_peak_memory_mib()) > MAX_MEMORY_MIB:
        raise MienError(f"it needs {peak_mib:.0f} MiB of memory, and the budget is {MAX_MEMORY_MIB}")
    if (slowdown := frame_seconds / _measure_frame_seconds(Bundle.load(), frame)) > MAX_SLOWDOWN:
        raise MienError(f"it takes {slowdown:.0f} times the built-in bundle's time, and the budget is {MAX_SLOWDOWN}")


def _measure_frame_seconds(bundle: Bundle, frame: Frame) -> float:
    pipeline, durations = Pipeline(bundle, AnalysisSettings(max_faces=1)), []
    for index in range(_TIMED_FRAME_COUNT):
        start_time = time.process_time()
        pipeline.process_frame(replace(frame, index=index, time=index / 10))
        durations.append(time.process_time() - start_time)
    return max(statistics.median(durations), 1e-4)


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.prlimit(0, resource.RLIMIT_DATA, (_DATA_SEGMENT_LIMIT, _DATA_SEGMENT_LIMIT))
    try:
        _validate_in_this_process(sys.stdin.buffer.read())
    except Exception as failure:
        print(failure if isinstance(failure, MienError) else f"{type(failure).__name__}: {failure}")
        sys.exit(_EXIT_REFUSED)
