"""The capture process: reads the camera continuously, and sends the daemon only the newest frame."""

import math
import os
import signal
import threading
import time
from typing import NamedTuple

from mien.core.config import CameraSettings
from mien.core.errors import MienError
from mien.sources.cameras.drivers import open_camera
from mien.sources.cameras.transport import ImageChannel
from mien.sources.image import Image

_JITTER_TOLERANCE = 0.3
"""The fraction of the frame period by which a frame may be early and still be used."""


class CapturedFrame(NamedTuple):
    image: Image
    capture_time: float
    """Seconds of the monotonic clock."""
    dropped_count: int
    """Preceding frames that the daemon was too busy to take."""


class _FrameServer:
    """Answers each request, which is a maximum frame rate, with the next frame or an error message."""

    def __init__(self, channel: ImageChannel, max_fps: float) -> None:
        self._channel, self.max_fps = channel, max_fps
        self._newest: CapturedFrame | str | None = None
        self._newest_changed = threading.Condition()

    def set_newest(self, item: CapturedFrame | str) -> None:
        with self._newest_changed:
            if isinstance(item, CapturedFrame) and isinstance(self._newest, CapturedFrame):
                item = item._replace(dropped_count=self._newest.dropped_count + 1)
            self._newest = item
            self._newest_changed.notify()

    def serve_requests(self) -> None:
        parent_pid = os.getppid()
        try:
            while True:
                self.max_fps = self._channel.receive()
                with self._newest_changed:
                    while not self._newest_changed.wait_for(lambda: self._newest, 1):
                        if os.getppid() != parent_pid:
                            return
                    item, self._newest = self._newest, None
                self._channel.send(item)
        finally:
            os._exit(0)  # the daemon has exited, and the camera must not stay on


def run_capture_process(channel: ImageChannel, settings: CameraSettings) -> None:
    # The daemon kills this process itself. Output is discarded, because FFmpeg could print a URL's password.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    server = _FrameServer(channel, settings.fps)
    server_thread = threading.Thread(target=server.serve_requests)
    server_thread.start()
    due_time = -math.inf
    try:
        for decode_frame in open_camera(settings):
            now, period = time.monotonic(), 1 / server.max_fps
            if now >= min(due_time, now + period) - _JITTER_TOLERANCE * period:
                due_time = max(due_time + period, now)
                server.set_newest(CapturedFrame(decode_frame(), now, 0))
    except MienError as error:
        server.set_newest(str(error))
    except Exception as error:
        server.set_newest(_describe_exception(error, may_contain_url="://" in settings.source))
    server_thread.join()


def _describe_exception(error: BaseException, *, may_contain_url: bool) -> str:
    """Includes the causes, because picamera2 wraps a failed open in a generic RuntimeError."""
    description = f"failed with {type(error).__name__}"
    cause: BaseException | None = None if may_contain_url else error
    while cause:
        description, cause = f"{description.removesuffix('.')}: {cause}", cause.__cause__ or cause.__context__
    return description
