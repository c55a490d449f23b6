"""The daemon's CPU time, memory and disk writes while it plays a video in real time. Linux only.

Usage: python -m mienctl.benchmarks.daemon BROKER_URL [VIDEO] [--seconds N]
"""

import argparse
import os
import resource
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from mien.core.resources import DEMO_CLIP
from mien.sources.files import read_frames

_WARM_UP_SECONDS = 8


class DaemonUsage(NamedTuple):
    cpu_seconds: float
    written_bytes: int
    resident_bytes: int


def measure_daemon(broker_url: str, video: Path, seconds: float) -> DaemonUsage:
    """The usage during `seconds` after the warm-up. The state directory is in the current directory."""
    with tempfile.TemporaryDirectory(dir=".") as state_directory:
        flags = ["--source", str(video), "--loop", "--broker", broker_url, "--state-dir", state_directory]
        command = [sys.executable, "-m", "mien", "run", "--device", f"benchmark-{secrets.token_hex(2)}", *flags]
        process = psutil.Popen(command, env=os.environ | {"MIEN_MQTT_HOME_ASSISTANT": "false"})
        try:
            time.sleep(_WARM_UP_SECONDS)
            before = _read_usage(process)
            time.sleep(seconds)
            after = _read_usage(process)
        finally:
            process.terminate()
            process.wait()
    return DaemonUsage(after[0] - before[0], after[1] - before[1], after.resident_bytes)


def measure_analyze_seconds(video: Path) -> float:
    """CPU time of `mien analyze -o` for one pass over `video`, without the start-up."""
    totals = []
    with tempfile.TemporaryDirectory() as directory:
        copies = [shutil.copy(video, Path(directory, f"{index}{video.suffix}")) for index in range(4)]
        for inputs in (copies[:1], copies):
            command = [sys.executable, "-m", "mien", "analyze", *inputs, "-o", os.devnull]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(command, check=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            totals.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return (totals[1] - totals[0]) / (len(copies) - 1)


def _read_usage(process: psutil.Process) -> DaemonUsage:
    cpu_times = process.cpu_times()
    return DaemonUsage(cpu_times.user + cpu_times.system, process.io_counters().write_bytes, process.memory_info().rss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("broker")
    parser.add_argument("video", nargs="?", type=Path, default=DEMO_CLIP)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    times = [frame.time for frame in read_frames(args.video)]
    usage = measure_daemon(args.broker, args.video, args.seconds)
    daemon_ms = 1000 * usage.cpu_seconds / (args.seconds * (len(times) - 1) / times[-1])
    analyze_ms = 1000 * measure_analyze_seconds(args.video) / len(times)
    print(f"CPU time per frame: mien run {daemon_ms:.2f} ms, mien analyze {analyze_ms:.2f} ms")
    print(f"ratio: {daemon_ms / analyze_ms:.2f}")
    print(f"resident memory: {usage.resident_bytes / 2**20:.0f} MiB")
    print(f"written to storage: {usage.written_bytes / args.seconds * 3600 / 1e6:.0f} MB per hour")


if __name__ == "__main__":
    main()
