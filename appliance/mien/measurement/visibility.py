"""Which outputs are unknown because the face is too small, turned away, covered or outside the image."""

import math
import re
from collections.abc import Sequence

import numpy as np

from mien.bundle import Manifest
from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.core.signals import is_emotion_signal
from mien.measurement.face_model import OutputLayout
from mien.tracking import landmark_indices

REGION_SIGNALS = "eyes_visible", "mouth_visible"
_REGION_LANDMARKS = (
    [landmark_indices.RIGHT_EYE_OUTER, landmark_indices.RIGHT_EYE_INNER],
    [landmark_indices.LEFT_EYE_INNER, landmark_indices.LEFT_EYE_OUTER],
    [landmark_indices.RIGHT_MOUTH_CORNER, landmark_indices.UPPER_LIP_TOP, landmark_indices.LEFT_MOUTH_CORNER],
    [landmark_indices.LOWER_LIP_INNER],
)
_OUTSIDE_LOGIT = -10.0
_NO_LIMITS = math.inf, math.inf, 0.0


class VisibilityModel:
    """Shared by all faces."""

    def __init__(self, manifest: Manifest) -> None:
        layout, units = OutputLayout(manifest), manifest.action_units
        names = [*manifest.aus, *manifest.aus, *manifest.signals]
        limits = {au.name: (au.max_yaw, au.max_pitch, au.min_width) for au in units}
        loosest = np.max([*limits.values()], axis=0) if units else _NO_LIMITS
        limits |= {"gaze": (math.inf, math.inf, loosest[2]), "eyes": _NO_LIMITS, "mouth": _NO_LIMITS}
        default = loosest[0], loosest[1], min((au.min_width for au in units), default=0.0)
        self._limits = np.array([limits.get(name) or limits.get(name.partition("_")[0], default) for name in names])
        self._limits = self._limits.reshape(-1, 3) * (1, 1, -1)
        self._max_yaw, self._max_pitch, self._max_negative_width = self._limits.min(0, initial=math.inf).tolist()
        self._region_masks = np.array([_get_required_regions(name) for name in names], bool).reshape(-1, 2).T
        self._region_columns = [layout.signal_columns[name] for name in REGION_SIGNALS if name in layout.signal_columns]

    def mask_outputs(self, outputs: Array, poses: Sequence[Pose], widths: Sequence[float]) -> None:
        """Set the unknown entries of `outputs` (face_count, column_count) to NaN. `widths` are in pixels."""
        for index, (pose, width) in enumerate(zip(poses, widths, strict=True)):
            yaw, pitch = abs(pose.yaw), abs(pose.pitch)
            if yaw > self._max_yaw or pitch > self._max_pitch or -width > self._max_negative_width:
                outputs[index, (self._limits < (yaw, pitch, -width)).any(1)] = np.nan
            for region, column in enumerate(self._region_columns):
                if outputs.item(index, column) < 0:
                    outputs[index, self._region_masks[region]] = np.nan

    def hide_regions(self, outputs: Array, outside_flags: Sequence[bool]) -> None:
        """Mark the result of `find_outside_regions` in one face's `outputs` (column_count,)."""
        for region, is_outside in enumerate(outside_flags):
            if is_outside:
                outputs[self._region_masks[region]] = np.nan
                outputs[self._region_columns[region : region + 1]] = _OUTSIDE_LOGIT


def find_outside_regions(landmarks: Array, width: int, height: int) -> tuple[bool, bool]:
    """Whether the eyes, and whether the mouth, of (468, 3) `landmarks` lie outside an image of that size."""
    centers = (landmarks[indices, :2].mean(0).tolist() for indices in _REGION_LANDMARKS)
    right_eye, left_eye, *mouth = (0 <= x <= width and 0 <= y <= height for x, y in centers)
    return not (right_eye and left_eye), not all(mouth)


def _get_required_regions(name: str) -> tuple[bool, bool]:
    """Whether the output `name` needs the eyes, and whether it needs the mouth."""
    if match := re.match(r"AU(\d+)", name):
        number = int(match[1])
        return number < 10 or 41 <= number <= 46 or 61 <= number <= 69, 10 <= number <= 37
    return is_emotion_signal(name) or name.startswith("gaze_"), is_emotion_signal(name)
