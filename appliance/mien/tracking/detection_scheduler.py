"""Selects when and where the detector runs. A new face always changes the image, so static regions are skipped."""

import math

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.sources.frame import Frame
from mien.tracking.region import Region, Window

_SEARCH_INTERVAL, _SHORT_SEARCH_INTERVAL = 0.501, 0.15
"""Maximum seconds between two searches. The short one applies while a face is missing or none is in view."""
_FULL_SEARCH_INTERVAL = 1.9
"""Seconds between searches of the whole frame, which find a static face that was missed."""
_WARM_UP_FRAME_COUNT = 8
"""Initial frames, in which recordings fade in and cameras adjust their exposure."""
_THUMBNAIL_SIZE, _MIN_FACE_SIZE = 128, 5
"""In thumbnail pixels, as is _WINDOW_MARGIN."""
_WINDOW_MARGIN = 8
_CHANGE_THRESHOLD = 0.08
"""Mean absolute difference over the smallest face's area, as a fraction of the image's standard deviation."""
_NOISE_FLOOR = 1
_HEAD_HALF_WIDTH, _BODY_HALF_WIDTH, _SHOULDER_DEPTH = 0.55, 1.0, 0.45
"""In region sides. A tracked person's own movement triggers no search; the full search still covers that area."""


class DetectionScheduler:
    def __init__(self) -> None:
        self._previous_time = self._search_time = self._full_search_time = -math.inf
        self._reference: Array = np.zeros(0)
        """A thumbnail in which each pixel has its value from the last search that covered it."""

    def select_window(
        self, frame: Frame, tracked_regions: list[Region], *, is_face_missing: bool, is_face_newly_lost: bool
    ) -> Window | None:
        """The part of the frame to search, in pixels, or None to skip detection in this frame."""
        is_warming_up = frame.index < _WARM_UP_FRAME_COUNT and not tracked_regions and not is_face_missing
        is_urgent = is_face_newly_lost or is_warming_up
        next_frame_time, self._previous_time = 2 * frame.time - self._previous_time, frame.time
        interval = _SHORT_SEARCH_INTERVAL if is_face_missing or not tracked_regions else _SEARCH_INTERVAL
        if not is_urgent and next_frame_time - self._search_time <= interval:
            return None
        self._search_time, image = frame.time, frame.image
        full_window = Window(0, 0, image.width, image.height)
        if frame.is_photo:
            return full_window
        scale = _THUMBNAIL_SIZE / max(image.width, image.height)
        thumbnail = image.warp_gray(np.eye(2, 3) / scale, *image.get_scaled_size(scale))
        is_full_search_due = frame.time - self._full_search_time >= _FULL_SEARCH_INTERVAL
        if is_urgent or is_full_search_due or thumbnail.shape != self._reference.shape:
            self._full_search_time, self._reference = frame.time, thumbnail
            return full_window
        difference = cv2.blur(cv2.absdiff(thumbnail, self._reference), (_MIN_FACE_SIZE, _MIN_FACE_SIZE))
        for region in tracked_regions:
            _clear_person(difference, region, scale)
        change_mask = difference > max(_CHANGE_THRESHOLD * thumbnail.std(), _NOISE_FLOOR)
        left, top, width, height = cv2.boundingRect(change_mask.view(np.uint8))
        if not width:
            return None
        changed_slice = np.s_[top : top + height, left : left + width]
        self._reference[changed_slice] = thumbnail[changed_slice]
        right, bottom = ((end + _WINDOW_MARGIN) / scale for end in (left + width, top + height))
        left, top = (max(start - _WINDOW_MARGIN, 0) for start in (left, top))
        return Window(left / scale, top / scale, min(right, image.width), min(bottom, image.height))


def _clear_person(difference: Array, region: Region, scale: float) -> None:
    x, y, side = (scale * value for value in region[:3])
    for half_width, top in ((_HEAD_HALF_WIDTH, -_HEAD_HALF_WIDTH), (_BODY_HALF_WIDTH, _SHOULDER_DEPTH)):
        corner = round(x - half_width * side), round(y + top * side)
        cv2.rectangle(difference, corner, (round(x + half_width * side), round(y + 2.5 * side)), 0, -1)
