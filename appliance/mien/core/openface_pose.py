"""Conversion to and from OpenFace's pose: radians about the camera axes, composed Rx Ry Rz.

`position` is the head's x, y and z in camera coordinates, in millimeters.
"""

import math

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Pose

EYE_WIDTH_MM = 90.0


def convert_to_openface(pose: Pose, position: Array) -> tuple[float, float, float]:
    r = _compute_line_of_sight_rotation(position) @ pose.to_matrix()
    return math.atan2(-r[1, 2], r[2, 2]), math.asin(np.clip(r[0, 2], -1, 1)), math.atan2(-r[0, 1], r[0, 0])


def convert_from_openface(angles: Array, position: Array) -> Pose:
    x, y, z = (cv2.Rodrigues(vector)[0] for vector in np.diag(angles))
    return Pose.from_matrix(_compute_line_of_sight_rotation(position).T @ x @ y @ z)


def _compute_line_of_sight_rotation(position: Array) -> Array:
    """The rotation from the optical axis to the line of sight, which `Pose` excludes."""
    x, y, z = position.tolist()
    if not z > 0:
        return np.eye(3)
    return cv2.Rodrigues(np.array([-math.atan2(y, z), math.atan2(x, z), 0.0]))[0]
