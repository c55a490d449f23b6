"""The state of one tracked face, and the cost of matching a fit to it."""

import math

import cv2

from mien.core.arrays import Array
from mien.core.filters import compute_smoothing_weight
from mien.core.geometry import Pose
from mien.sources.image import Image
from mien.tracking.color_profile import compute_color_distance, compute_color_profile
from mien.tracking.face import FaceFit

COVER_DURATION = 5.6
"""Seconds for which a missing face is expected to reappear where it was."""
_POSE_CORRECTION_TIME_CONSTANT = 2.0
"""Seconds, as are the next two. Each blink disturbs the full pose correction, so it is averaged."""
_GALLERY_INTERVAL, _GALLERY_TIME_CONSTANT = 0.3, 3.0
_COLOR_UPDATE_WEIGHT = 0.25
_YAW_BIN_WIDTH, _PITCH_BIN_WIDTH = 25, 25
"""Degrees. The gallery has one mean signature for each bin of head pose."""
_SIGNATURE_JUMP_FACTOR = 4.0
"""A cut to another person changes the signature by at least this multiple of its recent variation."""
_MAX_SPEED = 4.0
"""Face sizes per second."""
_MIN_SIGNATURE_JUMP = 0.5
_SIGNATURE_WEIGHT, _COLOR_WEIGHT = 0.7, 2.0
_IN_VIEW_TOLERANCE, _NEARBY_TOLERANCE, _DISTANT_TOLERANCE = 0.9, 1.05, 0.8
"""The appearance distances up to which a face is the same person: in the next frame, after a short absence where the
person could be, and otherwise."""
_UNCHANGED_DIFFERENCE, _MIN_UNCHANGED_SHARE = 0.12, 0.3


class Track:
    def __init__(self, fit: FaceFit, image: Image, time: float) -> None:
        self.id: int | None = None
        """None until the face is first among the `max_faces` largest."""
        self.is_in_view, self.is_selected = True, False
        self.fit, self.last_seen_time, self.confirmation_time = fit, time, time
        self._signature, self._signature_variation = fit.signature, 0.0
        self._pose_correction = fit.pose_correction
        self._gallery: dict[tuple[int, int], tuple[list[float], int]] = {}
        """By pose bin, the mean signature and the number of signatures in it."""
        self._colors: Array | None = None
        self._gallery_time = -math.inf
        self._update_gallery(image, time)

    @property
    def pose(self) -> Pose:
        yaw, pitch, roll = self.fit.pose
        return Pose(yaw + self._pose_correction[0], pitch + self._pose_correction[1], roll)

    def update(self, fit: FaceFit, image: Image, time: float) -> None:
        signature, elapsed = fit.signature, time - self.last_seen_time
        if self.is_in_view:
            self._signature_variation += 0.3 * (math.dist(signature, self._signature) - self._signature_variation)
        if (correction := fit.pose_correction) != self._pose_correction:
            weight = compute_smoothing_weight(elapsed, _POSE_CORRECTION_TIME_CONSTANT)
            yaw, pitch = (
                old + weight * (new - old) for old, new in zip(self._pose_correction, correction, strict=True)
            )
            self._pose_correction = yaw, pitch
        self.fit, self.last_seen_time, self.is_in_view, self._signature = fit, time, True, signature
        self._update_gallery(image, time)

    def is_continued_by(self, fit: FaceFit, image: Image) -> bool:
        """Whether `fit`, found at this track's position in the next frame, is the same person and not a cut."""
        tolerance = max(_MIN_SIGNATURE_JUMP, _SIGNATURE_JUMP_FACTOR * self._signature_variation)
        return (
            math.dist(fit.signature, self._signature) < tolerance
            or fit.is_occluded != self.fit.is_occluded
            or _is_partly_unchanged(self.fit, image)
        )

    def compute_match_cost(self, fit: FaceFit, colors: Array, image: Image, time: float) -> float:
        """Infinite for another person. Appearance decides between people who are close together."""
        elapsed, displacement = time - self.last_seen_time, fit.region.compute_distance(self.fit.region)
        references = [signature for signature, _ in self._gallery.values()] or [self._signature]
        distance = _SIGNATURE_WEIGHT * min(math.dist(fit.signature, reference) for reference in references)
        if self._colors is not None:
            distance += _COLOR_WEIGHT * compute_color_distance(colors, self._colors)
        is_expected = elapsed < COVER_DURATION
        if is_expected and self.fit.overlaps(fit.region):
            is_match = self.is_continued_by(fit, image) if self.is_in_view else fit.is_occluded or not self._gallery
        else:
            is_match = False
        is_nearby = is_expected and displacement < 1 + _MAX_SPEED * min(elapsed, 0.5)
        tolerance = (_IN_VIEW_TOLERANCE if self.is_in_view else _NEARBY_TOLERANCE) if is_nearby else _DISTANT_TOLERANCE
        if not is_match and distance > tolerance:
            return math.inf
        return distance + (0.25 * min(displacement, 1.2) if is_expected else 0.35)

    def _update_gallery(self, image: Image, time: float) -> None:
        if time - self._gallery_time < _GALLERY_INTERVAL or self.fit.is_occluded:
            return
        self._gallery_time = time
        pose_bin = round(self.fit.pose.yaw / _YAW_BIN_WIDTH), round(self.fit.pose.pitch / _PITCH_BIN_WIDTH)
        mean, count = self._gallery.get(pose_bin, (self._signature, 0))
        weight = max(1 / (count + 1), _GALLERY_INTERVAL / _GALLERY_TIME_CONSTANT)
        mean = [old + weight * (new - old) for old, new in zip(mean, self._signature, strict=True)]
        self._gallery[pose_bin] = mean, count + 1
        colors = compute_color_profile(image, self.fit.region)
        self._colors = colors if self._colors is None else self._colors + _COLOR_UPDATE_WEIGHT * (colors - self._colors)


def _is_partly_unchanged(previous_fit: FaceFit, image: Image) -> bool:
    """A hand changes part of a face. A cut to another person changes all of it."""
    height, width = previous_fit.gray_crop.shape
    center = slice(height // 5, -height // 5), slice(width // 5, -width // 5)
    before, after = previous_fit.gray_crop[center], image.warp_gray(previous_fit.crop_transform, width, height)[center]
    differences = cv2.resize(cv2.absdiff(before, after), (5, 5), interpolation=cv2.INTER_AREA)
    return bool((differences < _UNCHANGED_DIFFERENCE * before.std()).mean() >= _MIN_UNCHANGED_SHARE)
