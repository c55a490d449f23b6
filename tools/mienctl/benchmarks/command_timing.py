"""Timing whole commands, each in a fresh process, on small and large inputs."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2

from mien.core.errors import MienError
from mien.core.resources import DEMO_CLIP
from mien.outputs.video import VideoWriter
from mien.sources.files import read_frames

_HOUR_SECONDS = 3600
_PHOTO_COUNT, _DISTINCT_PHOTO_COUNT = 10_000, 400
_RUN_COMMAND = (
    "import atexit, sys, time, mien.core.memory as memory, {package}.cli.main as cli; "
    "atexit.register(lambda: print(time.process_time(), memory.get_peak_memory_mib(), file=sys.stderr)); "
    "sys.exit(cli.main())"
)


class Timing(NamedTuple):
    title: str
    seconds: float
    cpu_seconds: float
    peak_mib: float

    def format_line(self) -> str:
        return f"{self.title:<58}{self.seconds:8.2f} s{self.cpu_seconds:9.2f} s of CPU{self.peak_mib:7.0f} MiB".replace(
            "nan", "  -"
        )


def time_command(title: str, package: str, *arguments: object) -> Timing:
    """`package` is mien or mienctl. Raises MienError if the command fails."""
    command = [sys.executable, "-P", "-c", _RUN_COMMAND.format(package=package), *map(str, arguments)]
    start = time.monotonic()
    process = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if process.returncode:
        raise MienError(f"{title}: failed: {process.stderr.strip()}")
    cpu_seconds, peak_mib = map(float, process.stderr.split()[-2:])
    return Timing(title, time.monotonic() - start, cpu_seconds, peak_mib)


def time_small_inputs(directory: Path) -> Iterator[Timing]:
    photo, frames, bundle = directory / "photo.jpg", directory / "frames.csv", directory / "packed.mien"
    frame = next(itertools.islice(read_frames(DEMO_CLIP), 320, None))
    cv2.imwrite(str(photo), cv2.resize(frame.image.to_bgr_array(), (4000, 2250)))
    for package in ("mien", "mienctl"):
        yield time_command(f"{package} --help", package, "--help")
    yield time_command("mien analyze, one photo of 9 megapixels", "mien", "analyze", photo)
    yield time_command("mien analyze, the 20 s demo clip", "mien", "analyze", DEMO_CLIP, "-o", frames)
    yield time_command(
        "the same with --stats", "mien", "analyze", DEMO_CLIP, "-o", frames, "--stats", directory / "stats.csv"
    )
    yield time_command(
        "the same with --annotate", "mien", "analyze", DEMO_CLIP, "--annotate", directory / "annotated.mp4"
    )
    yield time_command("mienctl report, those frames", "mienctl", "report", frames, "-o", directory / "report.html")
    yield time_command("mienctl keygen", "mienctl", "keygen", "-o", directory / "lab")
    yield time_command("mienctl pack", "mienctl", "pack", "-o", bundle, "--version", "2")
    yield time_command("mienctl sign", "mienctl", "sign", bundle, "--key", directory / "lab.key")


def time_large_inputs(directory: Path) -> Iterator[Timing]:
    (photos := directory / "photos").mkdir()
    demo_frames = [(frame.time, frame.image.to_bgr_array()) for frame in read_frames(DEMO_CLIP)]
    for index in range(_PHOTO_COUNT):
        if index < _DISTINCT_PHOTO_COUNT:
            cv2.imwrite(str(photos / f"{index}.jpg"), demo_frames[index][1])
        else:
            os.link(photos / f"{index % _DISTINCT_PHOTO_COUNT}.jpg", photos / f"{index}.jpg")
    yield time_command(f"mien analyze, {_PHOTO_COUNT:,} photos", "mien", "analyze", photos)
    video, frames, period = directory / "hour.mp4", directory / "hour.csv", demo_frames[1][0] - demo_frames[0][0]
    writer = VideoWriter(video)
    for index in range(round(_HOUR_SECONDS / period)):
        writer.write_frame(index * period, demo_frames[index % len(demo_frames)][1])
    writer.close()
    yield time_command(
        "mien analyze, an hour of video", "mien", "analyze", video, "-o", frames, "--events", directory / "hour.jsonl"
    )
    yield time_command("mien analyze, that hour's frames CSV", "mien", "analyze", frames)
