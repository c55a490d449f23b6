"""The displacement of one head coordinate from its resting value."""

import math
from typing import NamedTuple

from mien.core.filters import compute_minmod

_TIME_CONSTANT = 8.0
"""Seconds in which the resting value follows a small displacement, so the camera may view from any direction."""
_MIN_REST_DURATION = 0.5
"""Seconds at rest after which a pose can become an anchor."""
_MIN_ANCHOR_TIMEOUT, _ANCHOR_TIMEOUT_FACTOR, _MAX_ANCHOR_TIMEOUT = 60.0, 30, 300.0
"""An anchor expires after this multiple of the time spent at it, within these limits in seconds."""
_FRONTAL_REST_DURATION = 1.0
"""Seconds after which facing the camera replaces any other resting pose."""


class AxisParameters(NamedTuple):
    tolerance: float
    """The largest displacement that counts as rest, in the axis's unit."""
    held_time_constant: float
    """Seconds in which the resting value follows a larger displacement, which then becomes the new posture."""
    camera_margin: float = math.inf
    """A movement toward 0, which faces the camera, counts only as far as it ends within this margin or beyond 0."""
    requires_rest: bool = False
    """Whether a displacement counts only after a rest. The size of a person who walks in has none."""


class RestPoseFilter:
    """Per-face state of one axis.

    A held displacement slowly becomes the resting value. The earlier resting value is kept as an anchor, so that
    returning to it is not a displacement in the opposite direction.
    """

    def __init__(self, parameters: AxisParameters) -> None:
        self._parameters = parameters
        self._rest = self._anchor = math.nan
        self._rest_duration = self._anchor_timeout = self._frontal_duration = 0.0

    def compute_displacement(self, elapsed: float, value: float) -> float:
        """`elapsed` is in seconds since the previous call. NaN if `value` is."""
        if math.isnan(value):
            return math.nan
        if math.isnan(self._rest):
            self._rest, elapsed = value, 0.0
        tolerance, held_time_constant, camera_margin, requires_rest = self._parameters
        if math.isnan(self._anchor) and abs(value - self._rest) <= tolerance:
            self._rest_duration += elapsed
        elif requires_rest and self._rest_duration < _MIN_REST_DURATION:
            self._rest, self._rest_duration = value, 0.0
        else:
            self._update_anchor(elapsed, value)
        self._frontal_duration = self._frontal_duration + elapsed if abs(value) <= camera_margin < math.inf else 0.0
        if self._frontal_duration > _FRONTAL_REST_DURATION and not math.isnan(self._anchor):
            self._rest, self._anchor = value, math.nan
        offset = displacement = value - self._rest
        if abs(offset) <= tolerance:
            self._rest += offset * (1 - math.exp(-elapsed / _TIME_CONSTANT))
            return displacement
        if not math.isnan(self._anchor):
            displacement = compute_minmod(displacement, value - self._anchor)
        displacement = compute_minmod(displacement, value + math.copysign(camera_margin, offset))
        time_constant = held_time_constant if abs(displacement) > tolerance else _TIME_CONSTANT
        self._rest += offset * (1 - math.exp(-elapsed / time_constant))
        if self._frontal_duration and math.isnan(self._anchor):
            self._rest = value  # the face entered turned away
        return displacement

    def _update_anchor(self, elapsed: float, value: float) -> None:
        tolerance = self._parameters.tolerance
        if not math.isnan(self._anchor):
            self._anchor_timeout -= elapsed
            if abs(value - self._anchor) <= tolerance:
                self._rest, self._anchor = self._anchor, math.nan
            elif self._anchor_timeout < 0:
                self._anchor, self._rest_duration = math.nan, 0.0
        elif self._rest_duration >= _MIN_REST_DURATION:
            timeout = max(_MIN_ANCHOR_TIMEOUT, _ANCHOR_TIMEOUT_FACTOR * self._rest_duration)
            self._anchor, self._anchor_timeout = self._rest, min(timeout, _MAX_ANCHOR_TIMEOUT)
