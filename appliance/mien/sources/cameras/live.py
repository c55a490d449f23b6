"""A camera behind a capture process, which is killed when it hangs and restarted until it works."""

import multiprocessing
import os
import time
from multiprocessing.process import BaseProcess

from mien.core.config import CameraSettings
from mien.sources.cameras.capture import CapturedFrame, run_capture_process
from mien.sources.cameras.drivers import NOT_PLUGGED_IN
from mien.sources.cameras.feed import Feed
from mien.sources.cameras.transport import ImageChannel
from mien.sources.frame import Frame

NO_RESPONSE = "does not respond"
FRAME_TIMEOUT = 3.0
_OPEN_WARNING_TIMEOUT = 4.5
_OPEN_TIMEOUT = 25.0
_MIN_RETRY_DELAY, _MAX_RETRY_DELAY = 0.5, 5.0


class LiveCamera(Feed):
    def __init__(self, settings: CameraSettings, name: str) -> None:
        super().__init__(settings, name)
        self._child: tuple[BaseProcess, ImageChannel] | None = None
        self._start_time = time.monotonic()
        self._frame_count = 0
        self._request_time: float | None = None
        self._has_opened = False
        self._retry_time, self._retry_delay = 0.0, _MIN_RETRY_DELAY

    def read_frame(self, timeout: float) -> Frame | None:
        if time.monotonic() < self._retry_time:
            time.sleep(timeout)
            return None
        source = self.settings.source
        if not self._child and source.startswith("/dev/") and not os.path.exists(source):
            self._handle_failure(NOT_PLUGGED_IN)  # without the cost of starting a capture process
            return None
        _, channel = self._child or self._start_process()
        try:
            if self._request_time is None:
                channel.send(self.max_fps)
                self._request_time = time.monotonic()
            if channel.message_pipe.poll(timeout):
                return self._accept_response(channel.receive())
        except (EOFError, OSError):
            self._handle_failure("crashed its driver")
            return None
        elapsed = time.monotonic() - self._request_time
        if elapsed > (FRAME_TIMEOUT + 1 / self.max_fps if self._has_opened else _OPEN_TIMEOUT):
            self._handle_failure("stopped sending frames" if self._has_opened else NO_RESPONSE)
        elif elapsed > _OPEN_WARNING_TIMEOUT and not self._has_opened:
            self.error = self.error or NO_RESPONSE
        return None

    def release(self) -> None:
        if self._child:
            (process, channel), self._child = self._child, None
            process.kill()
            channel.close()
            process.join(1)  # a process that is blocked in the kernel is reaped later

    def _start_process(self) -> tuple[BaseProcess, ImageChannel]:
        parent_channel, child_channel = ImageChannel.create_pair()
        process = multiprocessing.get_context("spawn").Process(
            target=run_capture_process, args=(child_channel, self.settings), daemon=True
        )
        process.start()
        child_channel.close()
        self._child, self._request_time, self._has_opened = (process, parent_channel), None, False
        return self._child

    def _accept_response(self, response: CapturedFrame | str) -> Frame | None:
        if isinstance(response, str):
            self._handle_failure(response)
            return None
        self._request_time, self._has_opened, self._retry_delay, self.error = None, True, _MIN_RETRY_DELAY, None
        self.capture_time = response.capture_time
        self.dropped_frame_count += response.dropped_count
        self._frame_count += 1
        stream_time = round(response.capture_time - self._start_time, 6)
        return Frame(self._frame_count - 1, stream_time, self._orient_image(response.image))

    def _handle_failure(self, reason: str) -> None:
        self.release()
        self.error = reason
        self._retry_time = time.monotonic() + self._retry_delay
        self._retry_delay = min(2 * self._retry_delay, _MAX_RETRY_DELAY)
