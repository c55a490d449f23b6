"""Image regions: the detector's search window and the mesh's crop."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mien.core.arrays import Array, BgrArray
from mien.sources.image import Image
from mien.tracking import landmark_indices

CROP_SIZE = 192
MARGIN = 1.5
"""The mesh was trained on squares this many times the face's size."""


class Window(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Region(NamedTuple):
    """A rotated square, with its center and side in pixels."""

    x: float
    y: float
    side: float
    angle: float
    """Radians, clockwise."""

    @classmethod
    def from_landmarks(cls, landmarks: Array) -> "Region":
        dx, dy = (
            landmarks[landmark_indices.LEFT_EYE_OUTER, :2] - landmarks[landmark_indices.RIGHT_EYE_OUTER, :2]
        ).tolist()
        angle = math.atan2(dy, dx)
        cos, sin = math.cos(angle), math.sin(angle)
        derotated = np.array([[cos, sin, 0], [-sin, cos, 0]], np.float32) @ landmarks.T
        (left, top), (right, bottom) = derotated.min(1).tolist(), derotated.max(1).tolist()
        u, v = (left + right) / 2, (top + bottom) / 2
        return cls(u * cos - v * sin, u * sin + v * cos, MARGIN * max(right - left, bottom - top), angle)

    def compute_distance(self, other: "Region") -> float:
        """The distance between the centers, in sizes of the larger face."""
        return math.hypot(self.x - other.x, self.y - other.y) * MARGIN / max(self.side, other.side)

    def get_crop_transform(self) -> Array:
        """The 2x3 transform from the crop to the image."""
        scale = self.side / CROP_SIZE
        cos, sin = scale * math.cos(self.angle), scale * math.sin(self.angle)
        half = CROP_SIZE / 2
        return np.array([[cos, -sin, self.x - half * (cos - sin)], [sin, cos, self.y - half * (sin + cos)]])

    def map_landmarks(self, crop_landmarks: Array) -> Array:
        """Map landmarks of shape (count, 3) from crop pixels to image pixels."""
        (a, b, x), (c, d, y) = self.get_crop_transform().tolist()
        return np.asarray(
            cv2.transform(
                crop_landmarks[None], np.array([[a, b, 0, x], [c, d, 0, y], [0, 0, self.side / CROP_SIZE, 0]])
            )[0]
        )

    def fill_face(self, image: Array, scale: float, gray_value: int, left: float = 0, top: float = 0) -> None:
        """Draw a disk over the face in `image`, a view scaled by `scale` whose origin is at (`left`, `top`)."""
        center = round((self.x - left) * scale), round((self.y - top) * scale)
        cv2.circle(image, center, round(self.side * scale / MARGIN / 2), (gray_value, gray_value, gray_value), -1)

    def crop_image(self, image: Image) -> BgrArray:
        return image.warp_bgr(self.get_crop_transform(), CROP_SIZE, CROP_SIZE)
