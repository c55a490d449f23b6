"""A file, played in real time without dropping frames."""

import time
from collections.abc import Iterator
from pathlib import Path

from mien.core.config import CameraSettings
from mien.core.errors import MienError
from mien.sources.cameras.feed import Feed
from mien.sources.files import read_frames
from mien.sources.frame import Frame


class FilePlayback(Feed):
    def __init__(self, settings: CameraSettings, loop: bool) -> None:
        super().__init__(settings, settings.source)
        self._frames = self._generate_frames(Path(settings.source), loop)
        self._next_frame: Frame | None = next(self._frames)  # an unreadable file fails here
        self._start_time: float | None = None

    def read_frame(self, timeout: float) -> Frame | None:
        try:
            frame = self._next_frame = self._next_frame or next(self._frames)
        except (StopIteration, MienError) as end:
            self.has_ended, self.error = True, str(end) or None
            return None
        now = time.monotonic()
        self._start_time = self._start_time or now - frame.time
        delay = self._start_time + frame.time - now
        if delay > 0:
            time.sleep(min(delay, timeout))
        if delay > timeout:
            return None
        self._next_frame, self.capture_time = None, self._start_time + frame.time
        return frame

    def release(self) -> None:
        self._start_time = None

    def _generate_frames(self, path: Path, loop: bool) -> Iterator[Frame]:
        index, time_offset = 0, 0.0
        while True:
            for frame in read_frames(path):
                image = self._orient_image(frame.image)
                yield Frame(index, round(time_offset + frame.time, 6), image, frame.is_photo and not loop)
                index += 1
            if not loop:
                return
            time_offset += frame.time + (frame.time / frame.index if frame.index else 1 / self.settings.fps)
