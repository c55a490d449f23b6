"""Procedural sprites that are pasted on faces: things that hide a region, and things that do not."""

import cv2
import numpy as np

from mien.core.arrays import Array
from mienctl.training.network.samples import CROP_SIZE, PIXELS_PER_UNIT
from mienctl.training.network.textures import draw_noise, draw_texture

EYE_LINE, MOUTH_LINE = -0.3, 0.48
"""Heights in face units for which sprites are drawn. Augmentation maps them to each face's own."""
_SUBPIXEL_BITS = 3


def draw_occluder(rng: np.random.Generator) -> Array:
    """(4, CROP_SIZE, CROP_SIZE) uint8 planes: gray, alpha, opacity, and the weight of the skin's brightness.

    Opacity says what counts as covered: clear lenses and beards have alpha but no opacity. Where the last plane is
    255, gray 128 stands for the brightness of the face's own skin.
    """
    painters = (_draw_clear_glasses, _draw_sunglasses, _draw_mask, _draw_hands, _draw_object, _draw_beard)
    planes = painters[rng.choice(len(painters), p=(0.3, 0.11, 0.1, 0.2, 0.21, 0.08))](rng)
    return np.asarray(np.clip(np.broadcast_arrays(*planes), 0, 1) * 255, np.uint8)


_Planes = tuple[Array | float, Array | float, Array | float, float]


def _draw_polygon(points: Array, thickness: float | None = None) -> Array:
    """Coverage from 0 to 1 of a filled polygon, or of a polyline of `thickness`, all in face units."""
    canvas = np.zeros((CROP_SIZE, CROP_SIZE), np.uint8)
    vertices = [((np.asarray(points) * PIXELS_PER_UNIT + CROP_SIZE / 2) * 2**_SUBPIXEL_BITS).astype(np.int32)]
    if thickness is None:
        cv2.fillPoly(canvas, vertices, 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    else:
        width = max(1, round(thickness * PIXELS_PER_UNIT))
        cv2.polylines(canvas, vertices, False, 255, width, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas.astype(np.float32) / 255


def _get_superellipse(radii: Array | list[float], exponent: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, 33)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(np.sign(circle) * np.abs(circle) ** exponent * radii)


def _rotate_points(points: Array, angle: float) -> Array:
    return np.asarray(points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _draw_spectacles(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Coverage of the lenses, of the frame and of reflections."""
    radii = rng.uniform([0.25, 0.14], [0.33, 0.27])
    rim = _get_superellipse(radii, rng.uniform(0.35, 1)) + [0.37, EYE_LINE + rng.uniform(-0.02, 0.1)]
    thickness = rng.choice([0.015, 0.035, 0.06])
    parts = [
        rim[rng.choice([0, 0, 0, 16]) :],
        np.array([rim[18], rim[18] * [0, 1]]),
        np.array([rim[30], [0.85, -0.36]]),
    ]
    frame = np.max([_draw_polygon(part, thickness) for part in parts], axis=0)
    lenses = np.maximum(_draw_polygon(rim), _draw_polygon(rim * [-1, 1]))
    glare = np.clip(draw_noise(rng, int(rng.integers(8, 40))) - rng.uniform(0.5, 2), 0, 1) * rng.uniform(0, 0.9)
    return lenses, np.maximum(frame, frame[:, ::-1]), lenses * (glare + rng.uniform(0, 0.15))


def _draw_clear_glasses(rng: np.random.Generator) -> _Planes:
    _, frame, glare = _draw_spectacles(rng)
    frame *= rng.uniform(0.55, 1)
    return np.where(frame > glare, rng.exponential(0.15), 0.95), np.maximum(frame, glare), 0.0, 0.0


def _draw_sunglasses(rng: np.random.Generator) -> _Planes:
    lenses, frame, glare = _draw_spectacles(rng)
    lens_gray = rng.exponential(0.06) + glare * rng.uniform(0, 0.9)
    gray = frame * rng.exponential(0.15) + (1 - frame) * lens_gray
    return gray, np.maximum(frame, lenses * rng.uniform(0.9, 1.1)), lenses, 0.0


def _draw_mask(rng: np.random.Generator) -> _Planes:
    top, half_width, bottom = rng.uniform([-0.2, 0.62, 0.95], [0.2, 0.85, 1.3])
    half = np.array([[0.1, top], [half_width, top + rng.uniform(0, 0.25)], [half_width * 0.88, 0.65], [0.3, bottom]])
    alpha = _draw_polygon(np.concatenate([half, half[::-1] * [-1, 1]]))
    for side in (-1, 1):
        alpha = np.maximum(alpha, _draw_polygon(np.array([half[1], [0.85, -0.3]]) * [side, 1], 0.02))
    pleats = np.sin(np.arange(CROP_SIZE)[:, None] * rng.uniform(0.3, 0.8) + draw_noise(rng, 4)) * rng.uniform(0, 0.1)
    cloth = draw_texture(rng) / 255 if rng.random() < 0.25 else rng.uniform(0.03, 0.95)
    return cloth * (1 + pleats + 0.1 * draw_noise(rng, 6)), alpha, alpha, 0.0


def _draw_hands(rng: np.random.Generator) -> _Planes:
    gray, alpha = np.zeros((2, CROP_SIZE, CROP_SIZE), np.float32)
    height, brightness = rng.choice([MOUTH_LINE, MOUTH_LINE, EYE_LINE, 1.0]), rng.uniform(0.38, 0.66)
    is_pair, is_fist = rng.random() < 0.25, rng.random() < 0.25
    for side in (-1, 1) if is_pair else (rng.choice([-1, 1]),):
        center = np.array([side * 0.33 * is_pair, height]) + rng.normal(0, [0.06 if is_pair else 0.2, 0.1])
        angle = -side * rng.uniform(0, 0.6 if is_pair else 1.9)
        spread, scale = rng.exponential(0.03), rng.uniform(0.9, 1.3)
        strokes = [([[0, 0.6], [0.1, 2.5]], 0.62), ([[0, 0.3], [0, 0.7]], 0.74), ([[0.3, 0.7], [0.55, 0.1]], 0.2)]
        for position, length in zip((-1.5, -0.5, 0.5, 1.5), (0.35, 0.55, 0.62, 0.52), strict=True):
            tip = [position * (0.175 + spread), -length * (0.3 if is_fist else 1)]
            strokes.append(([[position * 0.18, 0.2], tip], 0.19))
        coverages = [
            _draw_polygon(_rotate_points(np.array(points) * scale, angle) + center, thickness * scale)
            for points, thickness in strokes
        ]
        palm = cv2.GaussianBlur(coverages[1], (0, 0), 6)
        for coverage in coverages:
            roundness = np.maximum(cv2.GaussianBlur(coverage, (0, 0), 2.5), palm)
            gray += coverage * (brightness * (0.35 + 0.7 * roundness) - gray)
            alpha = np.maximum(alpha, coverage)
    shadow = cv2.GaussianBlur(alpha, (0, 0), 3) * rng.uniform(0, 0.8)
    skin = gray * (1 + 0.08 * draw_noise(rng, 8) + 0.03 * draw_noise(rng, 50))
    return skin, np.maximum(alpha, shadow), alpha, 1.0


def _draw_object(rng: np.random.Generator) -> _Planes:
    """A box, a cup, a phone or a sheet: over the mouth, over the eyes, or anywhere."""
    placement = rng.integers(5)
    if placement < 2:
        radii = rng.uniform([0.35, 0.2], [1.1, 0.6])
        center = rng.normal([0, MOUTH_LINE + (radii[1] - 0.25) * rng.random()], 0.05)
    elif placement == 2:
        radii = rng.uniform([0.55, 0.13], [1.1, 0.45])
        center = rng.normal([0, EYE_LINE - (radii[1] - 0.15) * rng.random()], 0.04)
    else:
        radii, center = np.exp(rng.uniform(-2.6, 0, 2)), rng.normal(0, 0.6, 2)
    outline = _get_superellipse(radii, rng.choice([0.02, 0.02, 0.4, 1]))
    alpha = _draw_polygon(_rotate_points(outline, rng.normal(0, rng.choice([0.02, 0.25]))) + center)
    match rng.integers(4):
        case 0:
            return rng.choice([0.0, 0.5, 1.0, rng.random()]), alpha, alpha, 0.0
        case 1:
            return rng.uniform(0.4, 0.6) + rng.uniform(0, 0.04) * draw_noise(rng, 12), alpha, alpha, 1.0
        case 2:
            return rng.random() + rng.uniform(0, 0.25) * draw_noise(rng, int(rng.integers(3, 150))), alpha, alpha, 0.0
    return draw_texture(rng) / 255, alpha, alpha, 0.0


def _draw_beard(rng: np.random.Generator) -> _Planes:
    half_width, bottom = rng.uniform([0.4, 0.95], [0.8, 1.4])
    half = np.array(
        [[0.1, 0.24], [0.38, 0.3], [half_width, 0.45 - half_width / 2], [half_width * 0.9, 0.8], [0.25, bottom]]
    )
    hair = _draw_polygon(np.concatenate([half, half[::-1] * [-1, 1]]))
    lips = _draw_polygon(_get_superellipse([0.36, 0.17], 1) + [0, MOUTH_LINE + 0.04])
    strands = draw_noise(rng, 120)
    alpha = cv2.GaussianBlur(hair * (1 - lips), (0, 0), 2) * (rng.uniform(0.5, 1) + 0.15 * strands)
    return rng.choice([0.08, 0.15, 0.6]) * (1 + 0.3 * strands), alpha, 0.0, 0.0
