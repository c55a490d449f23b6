"""Shading of the wrinkles that each AU causes, which the face model's mesh is too coarse to represent."""

import cv2
import numpy as np

from mien.core.arrays import Array
from mienctl.synthesis.morphable_model import TEXTURE_SIZE, project_to_texture

_VARIANT_COUNT = 24

Wrinkle = tuple[list[tuple[float, float]], float]
"""Three knots in cm on the image-right half of the mean face, and the probability that a subject has the wrinkle."""

_NASOLABIAL_FOLD: Wrinkle = ([(1.8, -0.2), (3.0, -1.6), (3.3, -3.6)], 1.0)
_WRINKLES: dict[str, list[Wrinkle]] = {
    "AU01": [([(0, y + 0.2), (1.3, y + 0.2), (2.8, y - 0.2)], 0.7) for y in (7.0, 7.8, 8.6, 9.4)],
    "AU02": [([(1.5, y), (3.6, y + 0.4), (5.4, y - 0.4)], 0.7) for y in (7.1, 7.9, 8.7)],
    "AU04": [
        ([(0.7, 6.7), (0.55, 5.8), (0.6, 4.9)], 0.9),
        ([(1.6, 7.2), (1.2, 6.6), (1.0, 6.0)], 0.35),
        ([(0, 6.8), (0, 6.0), (0, 5.2)], 0.3),
        ([(0, 4.3), (0.4, 4.3), (0.8, 4.4)], 0.35),
    ],
    "AU06": [
        *[([(4.8, 3.4 + dy / 4), (5.4, 3.4 + dy / 2), (6.1, 3.4 + dy)], 0.7) for dy in (0.5, -0.2, -0.9)],
        ([(2.0, 2.7), (3.3, 2.1), (4.9, 2.5)], 0.9),
        ([(1.8, 2.3), (3.2, 1.4), (4.8, 1.6)], 0.4),
    ],
    "AU07": [([(2.1, 2.9), (3.2, 2.55), (4.4, 2.85)], 0.8)],
    "AU09": [
        *[([(0.3, y + 0.5), (0.8, y), (1.3, y - 0.7)], 0.8) for y in (3.2, 2.5, 1.9)],
        ([(0, 4.1), (0.4, 4.1), (0.9, 4.2)], 0.8),
        ([(1.3, 0.9), (2.2, 0.1), (2.8, -1.3)], 0.9),
    ],
    "AU10": [([(1.6, 0.3), (2.7, -0.9), (3.1, -2.8)], 1.0)],
    "AU11": [([(2.0, -0.4), (2.7, -1.2), (3.1, -2.2)], 1.0)],
    "AU12": [_NASOLABIAL_FOLD, ([(4.0, -2.2), (4.0, -3.5), (3.4, -5.0)], 0.4)],
    "AU14": [([(2.9, -2.9), (3.05, -3.5), (2.8, -4.1)], 1.0)],
    "AU15": [([(2.5, -3.5), (2.9, -4.1), (3.0, -5.2)], 0.9)],
    "AU17": [
        ([(0, -4.9), (1.0, -5.0), (1.9, -5.7)], 0.9),
        *[([(x, y), (x + 0.1, y - 0.1), (x + 0.2, y)], 0.6) for x in (0.2, 0.9) for y in (-5.7, -6.3)],
    ],
    "AU18": [([(x, -2.6), (x * 1.15, -2.2), (x * 1.3, -1.9)], 0.5) for x in (0.5, 1.1, 1.6)],
    "AU20": [([(3.1, -2.6), (3.3, -3.8), (3.0, -5.0)], 0.7)],
    "AU23": [([(x, -4.2), (x * 1.1, -4.5), (x * 1.2, -4.8)], 0.5) for x in (0.4, 1.0, 1.5)],
}


def generate_wrinkle_maps(rng: np.random.Generator) -> dict[str, Array]:
    """Per AU, the log brightness gain of each texture pixel at intensity E, shape (variants, texture, texture)."""
    return {
        au: np.array([_draw_wrinkle_map(wrinkles, rng) for _ in range(_VARIANT_COUNT)])
        for au, wrinkles in _WRINKLES.items()
    }


def _draw_wrinkle_map(wrinkles: list[Wrinkle], rng: np.random.Generator) -> Array:
    grooves = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    t = np.linspace(0, 1, 14)
    for knots, probability in wrinkles:
        if rng.random() > probability:
            continue
        jittered_knots = np.array(knots) + rng.normal(0, 0.13, 2)
        for side in (1, -1):
            fit = np.polyfit([0, 0.5, 1], jittered_knots + rng.normal(0, 0.07, (3, 2)), 2)
            line = project_to_texture(np.vander(t, 3) @ fit * [side, 1]).round().astype(int).tolist()
            depths = rng.uniform(0.6, 1.1) * np.sin(0.5 + 2.3 * t)
            for start, end, depth in zip(line, line[1:], depths, strict=False):
                cv2.line(grooves, start, end, float(depth), 2)
    width = rng.uniform(0.9, 2.2)
    # Overhead light darkens the groove and brightens the ridge below it.
    ridge = np.roll(cv2.GaussianBlur(grooves, (0, 0), 2 * width), 3, axis=0)
    return np.asarray((0.6 * ridge - cv2.GaussianBlur(grooves, (0, 0), width)) * 0.45 * width**0.7, np.float32)
