"""Estimates when a movement began, from the recent samples of its signal."""

import math
from collections.abc import Iterable

LOOKBACK = 1.5
"""Seconds before a detection in which its onset is searched."""
_LOW_FRACTION, _HIGH_FRACTION = 0.2, 0.8
_EXTRAPOLATION = 0.7
"""The time before the low crossing, in times between the crossings: 1/3 for a linear rise and 1 for a quadratic one."""


def estimate_onset(samples: Iterable[tuple[float, float]]) -> float:
    """Extrapolate the signal's latest rise back to its resting level, from the times at 20% and 80% of the rise.

    `samples` are (seconds, value), newest first; the first is the detection. NaN ends the search.
    """
    iterator = iter(samples)
    history = [next(iterator)]
    detection_time, peak = history[0]
    for time, value in iterator:
        if math.isnan(value) or detection_time - time > LOOKBACK:
            break
        history.append((time, value))
    minimum = min(value for _, value in history)
    if not peak > minimum:
        return history[-1][0]
    # Noise biases the minimum, but not the median of the samples near it.
    resting_values = sorted(value for _, value in history if value <= minimum + _LOW_FRACTION * (peak - minimum))
    floor = resting_values[(len(resting_values) - 1) // 2]
    high_time, _ = _find_crossing(history, floor + _HIGH_FRACTION * (peak - floor))
    low_time, sample_interval = _find_crossing(history, floor + _LOW_FRACTION * (peak - floor))
    # Interpolation stretches a rise that is faster than the frame rate.
    rise_time = max(high_time - low_time - sample_interval / 2, 0)
    return max(low_time - _EXTRAPOLATION * rise_time, history[-1][0])


def _find_crossing(history: list[tuple[float, float]], level: float) -> tuple[float, float]:
    """The interpolated time of the latest upward crossing of `level`, and the time between the samples around it."""
    index = next(index for index, (_, value) in enumerate(history) if index and value <= level)
    (earlier_time, earlier_value), (later_time, later_value) = history[index], history[index - 1]
    fraction = (level - earlier_value) / (later_value - earlier_value or 1)
    return earlier_time + fraction * (later_time - earlier_time), later_time - earlier_time
