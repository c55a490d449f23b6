"""Filters for irregularly sampled signals. All time constants are in seconds."""

import math


def compute_smoothing_weight(elapsed: float, time_constant: float) -> float:
    """The weight of a new sample in an exponential moving average, `elapsed` seconds after the previous one."""
    return 1 - math.exp(-elapsed / time_constant)


class StrokeDetector:
    """Segments a signal into strokes: monotonic movements of at least `min_amplitude`.

    Strokes at most `max_pause` seconds apart form a sequence, such as a nod or a spoken phrase.
    """

    def __init__(self, min_amplitude: float, max_pause: float) -> None:
        self._min_amplitude = min_amplitude
        self._max_pause = max_pause
        self._direction = 0
        self._extremum = math.nan
        self._progress_value = math.nan
        self._progress_time = self._previous_time = -math.inf
        self._stroke_count = 0
        self._rest_time = -math.inf
        self.sequence_start_time = -math.inf
        """When the first stroke of the latest sequence began."""

    def count_strokes(self, time: float, value: float, amplitude_factor: float = 1.0) -> int:
        """Add a sample, and return the number of strokes in the current sequence: 0 at rest or for NaN.

        `amplitude_factor` scales `min_amplitude`, for a signal whose noise varies.
        """
        min_amplitude = amplitude_factor * self._min_amplitude
        elapsed, self._previous_time = time - self._previous_time, time
        if math.isnan(value) or math.isnan(self._extremum):
            self._extremum, self._direction, self._stroke_count = value, 0, 0
            self._rest_time = time
            return 0
        change = value - self._extremum
        if change * self._direction > 0:
            self._extremum = value
            if abs(value - self._progress_value) > min_amplitude / 3:  # slow drift does not extend a stroke
                self._progress_value, self._progress_time = value, time
        elif abs(change) >= min_amplitude:
            is_continuation = time - self._progress_time <= self._max_pause + elapsed
            self._stroke_count = self._stroke_count + 1 if is_continuation else 1
            if self._stroke_count == 1:
                self.sequence_start_time = self._rest_time
            self._direction = 1 if change > 0 else -1
            self._extremum, self._progress_value, self._progress_time = value, value, time
        elif not self._direction:
            if abs(change) < min_amplitude / 4:
                self._rest_time = time
            self._extremum += change * compute_smoothing_weight(elapsed, 2 * self._max_pause)
        if self._direction and time - self._progress_time > self._max_pause:
            self._extremum, self._direction, self._stroke_count = value, 0, 0
            self._rest_time = time
        return self._stroke_count


def compute_minmod(first: float, second: float) -> float:
    """The argument of smaller magnitude, 0 if the signs differ, or NaN if either is NaN."""
    if math.isnan(first + second):
        return math.nan
    return min(first, second, key=abs) if first * second > 0 else 0.0
