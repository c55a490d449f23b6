"""Speech detection from the rhythm of the mouth opening."""

import math

from mien.core.arrays import Array
from mien.core.filters import StrokeDetector

_MIN_STROKE_AMPLITUDE = 0.45
_MAX_PAUSE = 0.35
_MIN_STROKE_COUNT = 3
"""A smile or a yawn opens and closes the mouth once, which is two strokes."""
_RELEASE_TIME = 0.4


class SpeechDetector:
    def __init__(self, au_names: list[str]) -> None:
        self._opening_indices = [au_names.index(name) for name in ("AU25", "AU26") if name in au_names]
        self._stroke_detector = StrokeDetector(_MIN_STROKE_AMPLITUDE, _MAX_PAUSE)
        self._last_speech_time = -math.inf

    def detect_speech(self, time: float, intensity: Array) -> bool | None:
        """`time` is in seconds and `intensity` has shape (au_count,). None if the mouth opening is unknown."""
        indices = self._opening_indices
        opening = sum(max(intensity.item(i), 0.0) for i in indices) if indices else math.nan
        if self._stroke_detector.count_strokes(time, opening) >= _MIN_STROKE_COUNT:
            self._last_speech_time = time
        return None if math.isnan(opening) else time - self._last_speech_time < _RELEASE_TIME
