"""The table of training samples: gray face crops with whichever labels their source has.

Geometry is in face units: 1 is the distance between the outer eye corners, the origin is the face's centre, and
the x axis runs through the eyes. NaN marks a missing label.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.measurement.output_converter import EMOTION_COORDINATES
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mien.tracking.pose import align_procrustes
from mienctl.export.face_network import AUS, SIDED_AUS

CROP_SIZE = 176
PIXELS_PER_UNIT = 53.0
EMOTIONS = tuple(EMOTION_COORDINATES)
_CENTER_OFFSET = np.array([0.0, 0.44, -0.2])
"""From the centroid of the rigid landmarks to the face's centre, on the head's axes."""

SampleTable = dict[str, Array]
"""Columns of equal length, as listed in `_COLUMNS`."""


class Source(IntEnum):
    RENDER = 0
    RENDER_TRANSFER = 1
    CREMA = 2
    CREMA_TRANSFER = 3
    FAIRFACE = 4
    LONDON = 5
    POINTING = 6
    NON_FACE = 7
    WINK = 8


_COLUMNS: dict[str, tuple[tuple[int, ...], type[Any], float]] = {
    "image": ((CROP_SIZE, CROP_SIZE), np.uint8, 0),
    "source": ((), np.int64, 0),
    "identity": ((), np.int64, -1),  # see get_identity
    "origin": ((), np.int64, -1),  # the file's index in its data set; for a transfer, the row of its expression
    "recipient": ((), np.int64, -1),  # for a transfer, the row of the face that received the expression
    "landmarks": ((landmark_indices.COUNT, 3), np.float16, math.nan),
    "landmark_weight": ((), np.float32, 1),
    "iris_centers": ((2, 2), np.float32, math.nan),  # right, left
    "mesh_pose": ((2,), np.float32, math.nan),  # the rigid fit of the landmarks, which underestimates "pose"
    "pose": ((2,), np.float32, math.nan),  # yaw and pitch in degrees
    "gaze": ((2,), np.float32, math.nan),  # the same, of head and eyes together
    "levels": ((len(AUS),), np.float32, math.nan),
    "side_levels": ((len(SIDED_AUS), 2), np.float32, math.nan),  # the person's left, right
    "emotions": ((len(EMOTIONS),), np.float32, math.nan),  # a distribution
    "visibility": ((2,), np.float32, 1),  # eyes, mouth
}
"""The shape of one row, the type and the default value of each column."""


def build_table(rows: list[dict[str, Any]]) -> SampleTable:
    """Stack rows, which may omit any column."""
    table = {name: np.full((len(rows), *shape), default, dtype) for name, (shape, dtype, default) in _COLUMNS.items()}
    for row_index, row in enumerate(rows):
        for name, value in row.items():
            table[name][row_index] = value
    return table


def concatenate_tables(tables: list[SampleTable]) -> SampleTable:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def select_rows(table: SampleTable, rows: Array) -> SampleTable:
    return {name: column[rows] for name, column in table.items()}


def get_identity(source: Source, person_index: int) -> int:
    """A person's id, unique across sources."""
    return source * 10**7 + person_index


def compute_face_transform(landmarks: Array, mean_shape: Array) -> Array:
    """The (2, 3) similarity from face units to pixels, given (468, 3) `landmarks` in pixels."""
    _, pose, size = align_procrustes(landmarks, mean_shape)
    center = landmarks[landmark_indices.RIGID].mean(0) + size * pose.to_matrix() @ _CENTER_OFFSET
    return np.column_stack([size * Pose(0, 0, pose.roll).to_matrix()[:2, :2], center[:2]])


def to_face_units(points: Array, face_transform: Array) -> Array:
    """Map (count, 3) pixels through the inverse of `face_transform`. Depth is scaled and centred."""
    planar = np.linalg.solve(face_transform[:, :2], (points[:, :2] - face_transform[:, 2]).T).T
    depth = (points[:, 2] - points[landmark_indices.RIGID, 2].mean()) / np.linalg.norm(face_transform[:, 0])
    return np.column_stack([planar, depth])


def to_crop_pixels(points: Array) -> Array:
    """From face units to the positions in a stored crop that OpenCV uses: pixel centres are integers."""
    return np.asarray(points[..., :2].astype(np.float32) * PIXELS_PER_UNIT + (CROP_SIZE - 1) / 2)


def crop_face(image: Image, face_transform: Array) -> Array:
    """The (CROP_SIZE, CROP_SIZE) gray crop around the face's centre."""
    half_side = CROP_SIZE / 2 / PIXELS_PER_UNIT
    to_units = np.array([[1 / PIXELS_PER_UNIT, 0, -half_side], [0, 1 / PIXELS_PER_UNIT, -half_side], [0, 0, 1]])
    return image.warp_gray(face_transform @ to_units, CROP_SIZE, CROP_SIZE)
