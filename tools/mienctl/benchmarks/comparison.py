"""CPU time per frame of mien and of MediaPipe, each in turn in a new process, on the same input."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from mien.batch.benchmark import BenchmarkResult, format_benchmark_result
from mien.core.errors import MienError
from mien.core.resources import DEMO_CLIP
from mien.outputs.video import VideoWriter
from mien.sources.files import read_frames
from mienctl.benchmarks.peers import PeerResult, run_peer

_WIDTH, _HEIGHT = 640, 480


def compare_speed(input_path: Path | None, model: Path | None, peers: dict[str, list[Path]], round_count: int) -> str:
    """A report of the medians. `peers` has, by name, the Python executable and the model file if one is needed."""
    own_results: list[BenchmarkResult] = []
    peer_results: dict[str, list[PeerResult]] = {name: [] for name in peers}
    with tempfile.TemporaryDirectory() as directory:
        input_path = input_path or write_standard_clip(Path(directory, "clip.mp4"))
        for _ in range(round_count):
            own_results.append(_run_own_benchmark(input_path, model))
            for name, (python, *model_file) in peers.items():
                peer_results[name].append(run_peer(python, input_path, *model_file))
    median = sorted(own_results, key=lambda result: result.ms)[round_count // 2]
    lines = [
        f"{median.frames} frames, {median.faces:.2f} faces a frame."
        f" CPU time a frame, decoding included; median of {round_count}:",
        format_benchmark_result(median),
    ]
    for name, results in peer_results.items():
        ratios = sorted(own.ms / peer.ms for own, peer in zip(own_results, results, strict=True))
        ms = statistics.median(result.ms for result in results)
        lines += [
            f"{'MediaPipe ' + name:<30}{ms:7.2f} ms  ({results[0].version}, {results[0].faces:.2f} faces a frame)",
            f"{'ratio to it':<30}{statistics.median(ratios):7.2f}     ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        ]
    return "\n".join(lines)


def write_standard_clip(path: Path) -> Path:
    """The demo clip, enlarged and cropped to 640x480."""
    writer = VideoWriter(path, preset="veryfast")  # the preset sets the cost of decoding, so it is fixed
    for frame in read_frames(DEMO_CLIP):
        scale = frame.image.height / _HEIGHT
        left = frame.image.width - _WIDTH * scale
        writer.write_frame(
            frame.time, frame.image.warp_bgr(np.array([[scale, 0, left], [0, scale, 0]]), _WIDTH, _HEIGHT)
        )
    writer.close()
    return path


def _run_own_benchmark(input_path: Path, model: Path | None) -> BenchmarkResult:
    command = [sys.executable, "-P", "-m", "mien", "bench", str(input_path.absolute()), "--json"]
    process = subprocess.run([*command, *(["--model", str(model)] if model else [])], capture_output=True, text=True)
    if process.returncode:
        raise MienError(process.stderr.strip())
    return msgspec.json.decode(process.stdout, type=BenchmarkResult)
