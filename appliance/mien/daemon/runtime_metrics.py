"""Frame rate, latency and temperature, and the frame rate limit that follows from them."""

import logging
import math
import time
from pathlib import Path
from typing import Literal

from mien.core.config import CameraSettings

TEMPERATURE_PATH = Path("/sys/class/thermal/thermal_zone0/temp")
IDLE_TIMEOUT = 3.0
_HYSTERESIS_CELSIUS = 5.0

log = logging.getLogger(__name__)


class RuntimeMetrics:
    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self.start_time = self._interval_start_time = self._last_face_time = time.monotonic()
        self._frame_count, self._max_latency = 0, 0.0
        self._is_hot = False
        self.fps = 0.0
        self.latency_ms: float | None = None
        self.temperature: float | None = None

    def record_frame(self, capture_time: float, face_count: int) -> None:
        """`capture_time` is in seconds of the monotonic clock."""
        now = time.monotonic()
        self._frame_count, self._max_latency = self._frame_count + 1, max(self._max_latency, now - capture_time)
        if face_count:
            self._last_face_time = now

    def finish_interval(self) -> None:
        """Set `fps` and `latency_ms` from the frames since the last call, and read the temperature."""
        now = time.monotonic()
        self.fps = round(self._frame_count / max(now - self._interval_start_time, 1e-3), 1)
        self.latency_ms = round(1000 * self._max_latency, 1) if self._frame_count else None
        self._interval_start_time, self._frame_count, self._max_latency = now, 0, 0.0
        try:
            self.temperature = round(int(TEMPERATURE_PATH.read_text()) / 1000, 1)
        except (OSError, ValueError):
            self.temperature = None
        was_hot = self._is_hot
        self._is_hot = (self.temperature or -math.inf) > self._settings.hot_celsius - _HYSTERESIS_CELSIUS * was_hot
        if self._is_hot and not was_hot:
            log.warning("board: %s °C, frame rate reduced", self.temperature)
        elif was_hot and not self._is_hot:
            log.info("board: %s °C, frame rate restored", self.temperature)

    def get_throttle_reason(self) -> Literal["idle", "hot"] | None:
        return "idle" if time.monotonic() - self._last_face_time > IDLE_TIMEOUT else "hot" if self._is_hot else None

    def compute_max_fps(self) -> float:
        settings = self._settings
        return min(
            settings.fps,
            settings.idle_fps if self.get_throttle_reason() == "idle" else math.inf,
            settings.hot_fps if self._is_hot else math.inf,
        )
