"""Objects drawn over the faces of real clips. They share no code with the occluders that the network trains on."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from mien.core.arrays import Array, BgrArray
from mien.sources.files import read_frames
from mien.sources.frame import Frame
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mienctl.model_card.runner import BundleRunner

Overlay = Callable[[BgrArray, Array, np.random.Generator], None]
"""Draws in place, given the face's landmarks (468, 2). Each frame of a clip gets a generator in the same state."""

_EYE_CORNERS = (
    [landmark_indices.RIGHT_EYE_OUTER, landmark_indices.RIGHT_EYE_INNER],
    [landmark_indices.LEFT_EYE_INNER, landmark_indices.LEFT_EYE_OUTER],
)
_MOUTH_CORNERS = [landmark_indices.RIGHT_MOUTH_CORNER, landmark_indices.LEFT_MOUTH_CORNER]
_CHEEK, _NOSE_BRIDGE = 205, 195


def generate_overlaid_frames(
    runner: BundleRunner, clip: Path, overlay: Overlay, seed: int, first_frame: int = 0
) -> Iterator[Frame]:
    """The overlay follows the landmarks that were tracked in the unaltered clip."""
    landmarks = None
    for frame, face in zip(read_frames(clip), runner.analyze_file(clip).measurements, strict=True):
        landmarks, pixels = face.landmarks if face else landmarks, frame.image.to_bgr_array().copy()
        if landmarks is not None and frame.index >= first_frame:
            overlay(pixels, landmarks[:, :2], np.random.default_rng(seed))
        yield Frame(frame.index, frame.time, Image.from_planes(pixels))


def draw_mouth_box(pixels: BgrArray, landmarks: Array, rng: np.random.Generator) -> None:
    _draw_box(pixels, landmarks[_MOUTH_CORNERS].mean(0), _get_eye_span(landmarks) * np.array([0.6, 0.35]), rng)


def draw_eye_box(pixels: BgrArray, landmarks: Array, rng: np.random.Generator) -> None:
    _draw_box(pixels, landmarks[[*_EYE_CORNERS]].mean((0, 1)), _get_eye_span(landmarks) * np.array([0.75, 0.28]), rng)


def draw_mask(pixels: BgrArray, landmarks: Array, rng: np.random.Generator) -> None:
    outline = landmarks[[*landmark_indices.IBUG68[2:15], _NOSE_BRIDGE]].round().astype(np.int32)
    cv2.fillPoly(pixels, [outline], rng.choice([[225, 200, 150], [235, 235, 235], [35, 35, 35]]).tolist(), cv2.LINE_AA)


def draw_hand(pixels: BgrArray, landmarks: Array, rng: np.random.Generator) -> None:
    """Four fingers in the colour of the cheek, across the mouth."""
    span, centre = _get_eye_span(landmarks), landmarks[_MOUTH_CORNERS].mean(0)
    colour, slope = cv2.getRectSubPix(pixels, (5, 5), landmarks[_CHEEK].tolist()).mean((0, 1)), rng.uniform(-0.2, 0.2)
    for offset in (-0.24, -0.05, 0.14, 0.33):
        start, end = (
            (centre + span * np.array([x, offset + slope * x])).round().astype(int).tolist() for x in (-0.55, 1.2)
        )
        for width, gain in ((0.22, 0.65), (0.17, 1.0)):
            cv2.line(pixels, start, end, (colour * gain).tolist(), max(1, round(width * span)), cv2.LINE_AA)


def draw_sunglasses(pixels: BgrArray, landmarks: Array, rng: np.random.Generator) -> None:
    _draw_spectacles(pixels, landmarks, rng.uniform(5, 40), 0.95)


def draw_glasses(pixels: BgrArray, landmarks: Array, rng: np.random.Generator) -> None:
    """Dark rims, and lenses that reflect some light."""
    _draw_spectacles(pixels, landmarks, 220, rng.uniform(0.05, 0.25))


def _get_eye_span(landmarks: Array) -> float:
    return float(
        np.linalg.norm(landmarks[landmark_indices.LEFT_EYE_OUTER] - landmarks[landmark_indices.RIGHT_EYE_OUTER])
    )


def _draw_box(pixels: BgrArray, centre: Array, half_size: Array, rng: np.random.Generator) -> None:
    first, second = np.array([centre - half_size, centre + half_size]).round().astype(int).tolist()
    cv2.rectangle(pixels, first, second, rng.integers(256, size=3).tolist(), cv2.FILLED)


def _draw_spectacles(pixels: BgrArray, landmarks: Array, lens_brightness: float, opacity: float) -> None:
    span, centres = _get_eye_span(landmarks), landmarks[[*_EYE_CORNERS]].mean(1)
    outlines = [
        cv2.ellipse2Poly(centre, (round(0.29 * span), round(0.22 * span)), 0, 0, 360, 10)
        for centre in centres.round().astype(int).tolist()
    ]
    polygons = [np.array(outline, np.int32) for outline in outlines]
    lenses = cv2.fillPoly(pixels.copy(), polygons, [lens_brightness] * 3, cv2.LINE_AA)
    pixels[:] = cv2.addWeighted(pixels, 1 - opacity, lenses, opacity, 0)
    bridge = np.array([polygons[0][0], polygons[1][len(polygons[1]) // 2]])
    cv2.polylines(pixels, [*polygons, bridge], True, [25] * 3, max(1, round(0.04 * span)), cv2.LINE_AA)
