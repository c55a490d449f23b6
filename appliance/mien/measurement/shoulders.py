"""Shoulder height above the resting position.

The reported rise is the minmod of the rise in the image and the rise relative to the head. A static edge
behind a moving head changes only the second; leaning or camera motion changes only the first.
"""

import math

import numpy as np

from mien.core.arrays import Array
from mien.core.filters import compute_minmod, compute_smoothing_weight
from mien.core.measurements import Shoulders
from mien.measurement.shoulder_contour import ShoulderContour, estimate_contour_angle
from mien.sources.image import Image
from mien.tracking.face import Face

_UPDATE_RATE = 15
_FACE_WIDTH = 1.6
"""In distances between the outer eye corners. The lengths below are in face widths."""
_PIXELS_PER_FACE_WIDTH = 40
_PATCH_OFFSET_X, _PATCH_OFFSET_Y = 0.5, 0.45
"""From the midpoint between the ears."""
_PATCH_WIDTH, _PATCH_HEIGHT = 0.7, 1.2
_MIN_VISIBLE_HEIGHT = 0.45
_MAX_HEAD_DISPLACEMENT = 0.25
_MAX_TEMPLATE_AGE = 2.0
"""In seconds, as are the two below."""
_REST_TIME_CONSTANT = 5.0
_CONTOUR_TIMEOUT = 0.5


class _ShoulderTracker:
    """`side` is -1 for the image's left and 1 for its right."""

    def __init__(self, side: int) -> None:
        self._side = side
        self._contour: ShoulderContour | None = None
        self._last_match_time = -math.inf
        self._rise_in_image = self._rise_toward_head = 0.0
        self._contour_rise = self._head_rise = 0.0
        """Since the contour's template was captured."""

    def estimate_rise(self, time: float, image: Image, x: float, y: float, width: float) -> tuple[float, float]:
        """The rise in percent of `width`, and the angle in degrees, for a head at (x, y) in pixels."""
        angle = math.nan
        if self._contour:
            patch = image.warp_gray(self._patch_transform, *self._patch_size)
            angle, rise = estimate_contour_angle(patch), self._contour.measure_rise(patch) / _PIXELS_PER_FACE_WIDTH
            if not math.isnan(rise):
                self._integrate_rise(time, rise, (self._anchor[1] - y) / self._anchor[2])
            displacement = math.dist(self._anchor, (x, y, 2 * width - self._anchor[2]))
            is_stale = displacement > _MAX_HEAD_DISPLACEMENT * width or time - self._template_time > _MAX_TEMPLATE_AGE
            if math.isnan(rise) or abs(rise) > 0.1 or is_stale:
                self._contour = None
        if not self._contour:
            angle = self._capture_template(time, image, x, y, width)
        if time - self._last_match_time > _CONTOUR_TIMEOUT:
            self._rise_in_image = self._rise_toward_head = 0.0
            return math.nan, math.nan
        return round(100 * compute_minmod(self._rise_in_image, self._rise_toward_head), 1), round(angle, 1)

    def _integrate_rise(self, time: float, contour_rise: float, head_rise: float) -> None:
        decay = 1 - compute_smoothing_weight(time - self._last_match_time, _REST_TIME_CONSTANT)
        contour_change, head_change = contour_rise - self._contour_rise, head_rise - self._head_rise
        self._rise_in_image = self._rise_in_image * decay + contour_change
        self._rise_toward_head = self._rise_toward_head * decay + contour_change - head_change
        self._contour_rise, self._head_rise, self._last_match_time = contour_rise, head_rise, time

    def _capture_template(self, time: float, image: Image, x: float, y: float, width: float) -> float:
        """Position the patch relative to the head and return the contour's angle. The patch then stays fixed."""
        top = y + _PATCH_OFFSET_Y * width
        height = min(_PATCH_HEIGHT, (image.height - top) / width)
        outer_x = x + self._side * (_PATCH_OFFSET_X + 0.8 * _PATCH_WIDTH) * width
        if height < _MIN_VISIBLE_HEIGHT or not 0 <= outer_x <= image.width:
            return math.nan
        scale = width / _PIXELS_PER_FACE_WIDTH
        inner_x = x + self._side * _PATCH_OFFSET_X * width
        self._patch_transform: Array = np.array([[self._side * scale, 0, inner_x], [0, scale, top]])
        self._patch_size = round(_PATCH_WIDTH * _PIXELS_PER_FACE_WIDTH), int(height * _PIXELS_PER_FACE_WIDTH)
        patch = image.warp_gray(self._patch_transform, *self._patch_size)
        if not math.isnan(angle := estimate_contour_angle(patch)):
            self._contour = ShoulderContour(patch, angle)
            self._anchor, self._template_time = (x, y, width), time
            self._contour_rise = self._head_rise = 0.0
        return angle


class ShoulderEstimator:
    """Per-face state."""

    def __init__(self) -> None:
        self._trackers = _ShoulderTracker(-1), _ShoulderTracker(1)
        self._update_index = -1
        self._latest_estimate = Shoulders()

    def estimate_shoulders(self, time: float, image: Image, face: Face) -> Shoulders:
        """`time` is in seconds. The estimate is updated at most _UPDATE_RATE times a second."""
        if (update_index := int(time * _UPDATE_RATE + 0.01)) != self._update_index:
            self._update_index = update_index
            # The head pitches about the line between the ears, so a nod barely moves its midpoint.
            head_position = *face.fit.compute_ear_center(), face.fit.size * _FACE_WIDTH
            left, right = (tracker.estimate_rise(time, image, *head_position) for tracker in self._trackers)
            self._latest_estimate = Shoulders(left[0], right[0], left[1], right[1])
        return self._latest_estimate
