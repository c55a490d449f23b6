"""Bounding box and head pose."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mien.core.arrays import Array


class Box(NamedTuple):
    """In pixels."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def from_landmarks(cls, landmarks: Array) -> "Box":
        columns = np.ascontiguousarray(landmarks.T[:2])
        (left, top), (right, bottom) = columns.min(1).tolist(), columns.max(1).tolist()
        return cls(left, top, right - left, bottom - top)


class Pose(NamedTuple):
    """Degrees from facing the camera: toward the image's right, up, and clockwise.

    The reference is the line from the face to the camera, not the optical axis, so the pose does
    not depend on the position of the face in the image.
    """

    yaw: float
    pitch: float
    roll: float

    @classmethod
    def from_matrix(cls, rotation: Array) -> "Pose":
        (xx, _, _), (yx, _, _), (zx, zy, zz) = rotation.tolist()
        angles = math.atan2(zx, math.hypot(xx, yx)), math.atan2(-zy, zz), math.atan2(yx, xx)
        return cls(*map(math.degrees, angles))

    def to_matrix(self) -> Array:
        """Shape (3, 3): the rotation from head axes to image axes, with x right, y down, z away from the camera."""
        yaw, pitch, roll = np.radians(self)
        rotation_vectors = [(0, 0, roll), (0, -yaw, 0), (-pitch, 0, 0)]
        return np.asarray(np.linalg.multi_dot([cv2.Rodrigues(np.array(vector))[0] for vector in rotation_vectors]))
