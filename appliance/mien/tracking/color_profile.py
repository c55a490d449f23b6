"""The colors of a person's hair, skin and collar, which help to recognise a face that reappears."""

import math
import statistics

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.sources.image import Image
from mien.tracking.region import Region

_WIDTH, _TOP, _BOTTOM = 0.3, -0.48, 0.72
"""The strip through the face, in region sides from its center. It is narrow, so that it contains no background."""
_COLUMN_COUNT, _BAND_COUNT, _ROWS_PER_BAND = 6, 8, 3
_TO_OPPONENT = np.array([[1, 1, 1], [-6, 3, 3], [0, -9, 9]], np.float32).T / 3
"""From log blue, green and red to brightness and two color differences, which light changes less and so weigh more."""
_EXPOSURE_SHARE = 0.6
"""The share of the overall brightness that is attributed to exposure."""


def compute_color_profile(image: Image, region: Region) -> Array:
    """Shape (_BAND_COUNT, 3), from the hair down."""
    x, y, side, angle = region
    cos, sin = side * math.cos(angle), side * math.sin(angle)
    row_count = _BAND_COUNT * _ROWS_PER_BAND
    to_sides = np.array([[_WIDTH / _COLUMN_COUNT, 0, -_WIDTH / 2], [0, (_BOTTOM - _TOP) / row_count, _TOP], [0, 0, 1]])
    strip = image.warp_bgr(np.array([[cos, -sin, x], [sin, cos, y]]) @ to_sides, _COLUMN_COUNT, row_count)
    bands = cv2.resize(strip.astype(np.float32), (1, _BAND_COUNT), interpolation=cv2.INTER_AREA)[:, 0]
    profile = np.log(bands + 24) @ _TO_OPPONENT
    profile[:, 0] -= _EXPOSURE_SHARE * profile[2:5, 0].sum() / 3
    return np.asarray(profile)


def compute_color_distance(first: Array, second: Array) -> float:
    """The median over the bands, so that a hand or the image's border changes little. About 0.1 for one person."""
    return float(statistics.median(np.linalg.norm(first - second, axis=1).tolist()))
