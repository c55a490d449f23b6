"""The contour of one shoulder in a gray patch with the neck at its left edge."""

import math

import cv2
import numpy as np

from mien.core.arrays import Array

_MAX_ANGLE = 40
_MIN_ANGLE = 10
"""Degrees. The paper allows horizontal lines too, but those are usually background edges."""
_MIN_SPAN = 0.35
"""The fraction of the patch width that a line must span."""
_LINE_COUNT = 3
_MAX_SHIFT = 7
"""Maximum displacement from the template, in pixels."""
_MIN_CORRELATION = 0.6


def estimate_contour_angle(patch: Array) -> float:
    """Baltrušaitis et al.'s estimate: the mean angle of the Hough lines on Canny edges, in degrees, or NaN."""
    edges = cv2.Canny(patch, 25, 60)
    theta_range = {"min_theta": math.radians(90 + _MIN_ANGLE), "max_theta": math.radians(91 + _MAX_ANGLE)}
    lines = cv2.HoughLines(edges, 1.5, math.radians(3), round(_MIN_SPAN * patch.shape[1]), **theta_range)  # type: ignore[call-overload]
    if lines is None or not len(lines):
        return math.nan
    angles = lines.reshape(-1, 2)[:_LINE_COUNT, 1].tolist()
    return math.degrees(sum(angles) / len(angles)) - 90


class ShoulderContour:
    """A template of the edges at one angle, matched against later patches at the same position."""

    def __init__(self, patch: Array, degrees: float) -> None:
        gradient = math.tan(math.radians(degrees))
        self._shear = np.array([[1, 0, 0], [gradient, 1, -gradient * patch.shape[1] / 2]])
        self._template = self._compute_profile(patch)
        self._energy = float(self._template @ self._template) + 1e-6

    def measure_rise(self, patch: Array) -> float:
        """The upward displacement in pixels, or NaN if the template does not match."""
        profile = self._compute_profile(patch)
        zero_lag_index = len(profile) - 1
        correlation = np.correlate(self._template, profile, "full")[
            zero_lag_index - _MAX_SHIFT : zero_lag_index + _MAX_SHIFT + 1
        ]
        peak_index = int(correlation.argmax())
        if not 0 < peak_index < 2 * _MAX_SHIFT or correlation[peak_index] <= _MIN_CORRELATION * math.sqrt(
            self._energy * (profile @ profile)
        ):
            return math.nan
        before, peak, after = correlation[peak_index - 1 : peak_index + 2].tolist()
        return float(peak_index - _MAX_SHIFT + 0.5 * (before - after) / (before - 2 * peak + after - 1e-9))

    def _compute_profile(self, patch: Array) -> Array:
        """The interquartile sum of the vertical gradient along the contour, which rejects edges at other angles."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        sheared_patch = cv2.warpAffine(
            patch, self._shear, patch.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        gradients = np.subtract(sheared_patch[2:], sheared_patch[:-2], dtype=np.float32)
        quarter = patch.shape[1] // 4
        return np.asarray(np.sort(gradients)[:, quarter:-quarter].sum(1))
