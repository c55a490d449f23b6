"""Procedural gray images without a face: backgrounds, and negatives for the face confidence."""

import string

import cv2
import numpy as np

from mien.core.arrays import Array
from mienctl.training.network.samples import CROP_SIZE


def draw_noise(rng: np.random.Generator, cell_count: int) -> Array:
    """(CROP_SIZE, CROP_SIZE) smooth noise with a standard deviation of about 1."""
    cells = rng.standard_normal((cell_count, cell_count), np.float32)
    return cv2.resize(cells, (CROP_SIZE, CROP_SIZE), interpolation=cv2.INTER_CUBIC)


def draw_texture(rng: np.random.Generator) -> Array:
    """(CROP_SIZE, CROP_SIZE) uint8: overlapping shapes with the scale statistics of photos, lines and lettering."""
    mean, contrast = rng.uniform(20, 235), rng.exponential(35)
    canvas = np.full((CROP_SIZE, CROP_SIZE), mean, np.uint8)
    for radius in np.sort(150 / rng.uniform(1, 40, rng.choice([0, 4, 15, 60])))[::-1]:
        gray = float(np.clip(rng.normal(mean, contrast), 0, 255))
        center = rng.integers(0, CROP_SIZE, 2).tolist()
        axes = (radius * rng.uniform(0.5, 3, 2)).astype(int).tolist()
        match rng.integers(5):
            case 0:
                cv2.ellipse(canvas, center, axes, rng.uniform(0, 180), 0, 360, gray, -1, cv2.LINE_AA)
            case 1:
                cv2.rectangle(canvas, np.subtract(center, axes).tolist(), np.add(center, axes).tolist(), gray, -1)
            case 2:
                cv2.line(canvas, center, rng.integers(0, CROP_SIZE, 2).tolist(), gray, 1 + axes[0] // 6, cv2.LINE_AA)
            case 3:  # an outlined blob, as in lettering and cartoons
                angles = np.linspace(0, 2 * np.pi, 40)
                radii = radius * np.exp(0.35 * np.sin(np.outer(angles, [1, 2, 3]) + rng.uniform(0, 7, 3)).sum(1))
                outline = (center + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])).astype(np.int32)
                cv2.fillPoly(canvas, [outline], gray)
                cv2.polylines(canvas, [outline], True, gray * rng.uniform(0, 0.5), int(rng.integers(1, 7)), cv2.LINE_AA)
            case _:
                text = "".join(rng.choice([*string.ascii_letters, *string.digits], rng.integers(1, 6)))
                cv2.putText(canvas, text, center, cv2.FONT_HERSHEY_SIMPLEX, min(radius / 8, 3), gray, 2)
    noise = sum(draw_noise(rng, cell_count) * rng.exponential(40 / cell_count**0.7) for cell_count in (3, 9, 30, 90))
    return np.asarray(np.clip(cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.3, 2.5)) + noise, 0, 255), np.uint8)


def draw_collage(photos: Array, rng: np.random.Generator) -> Array:
    """A texture under rotated patches of `photos` (count, CROP_SIZE, CROP_SIZE), each too small to show a face.

    It has the detail of a real scene, and parts of faces in the wrong arrangement.
    """
    canvas, photo_indices = draw_texture(rng), rng.integers(len(photos), size=rng.integers(1, 5))
    zoom = np.exp(rng.uniform(-0.9, 1.1))
    for _ in range(int(rng.uniform(10, 45) / zoom)):
        source, center = rng.uniform(45, CROP_SIZE - 45, 2), rng.uniform(20, CROP_SIZE - 20, 2)
        transform = cv2.getRotationMatrix2D(source.tolist(), rng.uniform(0, 360), zoom)
        transform = transform + np.outer(center - source, [0, 0, 1])
        patch = cv2.warpAffine(np.asarray(photos[rng.choice(photo_indices)]), transform, (CROP_SIZE, CROP_SIZE))
        axes = (zoom * rng.uniform(8, 26, 2)).astype(int).tolist()
        mask = np.zeros_like(canvas)
        cv2.ellipse(mask, center.astype(int).tolist(), axes, rng.uniform(0, 180), 0, 360, 1, -1)
        cv2.copyTo(patch, mask, canvas)
    return np.asarray(cv2.GaussianBlur(canvas, (5, 5), rng.uniform(0.4, 1.3)))
