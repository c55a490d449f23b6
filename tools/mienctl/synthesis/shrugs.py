"""Shrugs, and distractor movements, synthesised by warping one real image."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mien.core.arrays import BgrArray
from mien.core.geometry import Box
from mien.sources.frame import Frame
from mien.sources.image import Image

FPS = 15
SECONDS = 3.2
START = 1.2
_RISE = 0.1
"""Fraction of the face width: about 1.5 cm."""


class Motion(NamedTuple):
    """In face widths, upward. `lean` is in radians about the waist."""

    shoulders: float = 0
    head: float = 0
    camera: float = 0
    lean: float = 0


def _compute_pulse(time: float) -> float:
    return float(np.interp(time - START, [0, 0.3, 1, 1.4], [0, 1, 1, 0]))


def _compute_oscillation(time: float) -> float:
    return float(np.sin(np.pi * 2.5 * (time - START)) ** 2 * (0 < time - START < 1.6))


MOTIONS: dict[str, Callable[[float], Motion]] = {
    "shoulder_up": lambda time: Motion(shoulders=_RISE * _compute_pulse(time)),
    "shoulder_down": lambda time: Motion(shoulders=-_RISE * _compute_pulse(time)),
    "shoulder_shake": lambda time: Motion(shoulders=0.7 * _RISE * _compute_oscillation(time)),
    "head dips": lambda time: Motion(head=-_RISE * _compute_pulse(time)),
    "body rises": lambda time: Motion(
        shoulders=2 * _RISE * _compute_pulse(time), head=2 * _RISE * _compute_pulse(time)
    ),
    "leans sideways": lambda time: Motion(lean=0.12 * _compute_pulse(time)),
    "camera moves": lambda time: Motion(camera=2 * _RISE * _compute_oscillation(time)),
}


def generate_warped_frames(
    image: BgrArray, face: Box, motion: Callable[[float], Motion], *, shelf: bool = False
) -> Iterator[Frame]:
    """SECONDS of frames at FPS. `shelf` adds a dark horizontal bar behind the neck, fixed to the background."""
    y, x = np.mgrid[: image.shape[0], : image.shape[1]].astype(np.float32)
    centre, chin = face.left + face.width / 2, face.top + face.height
    lateral_weight = np.clip(np.abs(x - centre) / face.width * 5 - 2.2, 0, 1)
    body_weight = np.clip((y - chin) / face.width * 4 + lateral_weight * 2.5, 0, 1)
    for index in range(round(SECONDS * FPS)):
        shoulders, head, camera, lean = motion(index / FPS)
        rise = face.width * (camera + head + (shoulders - head) * body_weight)
        maps = x - lean * (chin + 2 * face.width - y), y + rise - lean * (x - centre)
        frame = cv2.remap(
            image, np.dstack(maps).astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        if shelf:
            bar = np.abs(y + face.width * (camera + 0.12) - chin) < 0.05 * face.width
            frame[bar & (lateral_weight > 0.9)] = 35
        yield Frame(index, index / FPS, Image.from_planes(frame))
