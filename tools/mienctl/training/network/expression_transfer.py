"""Puts one face's expression on another person's neutral photo, with a warp and a ratio image.

The method is that of Liu, Shan and Zhang, "Expressive Expression Mapping with Ratio Images" (2001). It gives the
expressions of a few dozen people to a thousand identities, so that identity does not predict the label.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.tracking import landmark_indices
from mienctl.training.network.samples import CROP_SIZE, to_crop_pixels

_CHEEKS_AND_FOREHEAD = [10, 67, 297, 54, 284, 151, 50, 280, 205, 425, 199, 117, 346]
CONTROL_POINTS = np.concatenate([landmark_indices.IBUG68, _CHEEKS_AND_FOREHEAD])
_EYES, _LIPS = (slice(36, 42), slice(42, 48)), slice(48, 60)
_GRID_SIZE = CROP_SIZE // 4
_GRID = (np.mgrid[:_GRID_SIZE, :_GRID_SIZE][::-1].reshape(2, -1).T * 4 + 1.5).astype(np.float32)
_SMOOTHING = 0.6
"""Pixels. It keeps the warp regular where closed lips or lids put two control points in one position."""
_LOG_OFFSET = 12.0


class FaceCrop(NamedTuple):
    image: Array
    """(CROP_SIZE, CROP_SIZE) uint8."""
    points: Array
    """The CONTROL_POINTS in face units, shape (count, 2 or 3)."""


def transfer_expression(expressive: FaceCrop, neutral: FaceCrop, recipient: FaceCrop, output_points: Array) -> Array:
    """The recipient's crop, deformed to `output_points` and shaded as `expressive` differs from `neutral`.

    Eyes and lips are copied from `expressive`, at the recipient's brightness: no warp can open a mouth.
    """
    targets = to_crop_pixels(output_points)
    kernel = _compute_distances(targets, targets) - _SMOOTHING * np.eye(len(targets))
    affine = np.column_stack([targets, np.ones(len(targets))])
    system = np.block([[kernel, affine], [affine.T, np.zeros((3, 3))]])
    basis = np.column_stack([_compute_distances(_GRID, targets), _GRID, np.ones(len(_GRID), np.float32)])

    sources = np.hstack([to_crop_pixels(face.points) for face in (expressive, neutral, recipient)])
    weights = np.linalg.solve(system, np.pad(sources, ((0, 3), (0, 0)))).astype(np.float32)

    def warp_log_image(face: FaceCrop, grid_positions: Array) -> Array:
        positions = cv2.resize(grid_positions.reshape(_GRID_SIZE, _GRID_SIZE, 2), (CROP_SIZE, CROP_SIZE))
        warped = cv2.remap(face.image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(np.log(warped + np.float32(_LOG_OFFSET)))

    expressive_log, neutral_log, recipient_log = map(
        warp_log_image, (expressive, neutral, recipient), np.hsplit(basis @ weights, 3)
    )
    features = _draw_soft_mask([targets[ring] for ring in (*_EYES, _LIPS)], 2, 1.5)
    face_mask = _draw_soft_mask([targets], -7, 3)
    skin = face_mask * (1 - features) + 1e-4

    ratio = expressive_log - neutral_log
    shaded = recipient_log + face_mask * (ratio - np.average(ratio, weights=skin)).clip(-0.7, 0.5)
    copied = expressive_log + cv2.blur((shaded - expressive_log) * skin, (19, 19)) / cv2.blur(skin, (19, 19))
    return np.asarray(np.clip(np.exp(shaded + features * (copied - shaded)) - _LOG_OFFSET, 0, 255), np.uint8)


def _compute_distances(first: Array, second: Array) -> Array:
    return np.asarray(cv2.magnitude(first[:, :1] - second[:, 0], first[:, 1:] - second[:, 1]))


def _draw_soft_mask(point_sets: list[Array], margin: int, sigma: float) -> Array:
    """Coverage of the convex hulls, grown by `margin` pixels (shrunk if it is negative) and blurred by `sigma`."""
    mask = np.zeros((CROP_SIZE, CROP_SIZE), np.uint8)
    hulls = [cv2.convexHull(points.round().astype(np.int32)) for points in point_sets]
    cv2.polylines(cv2.fillPoly(mask, hulls, 1), hulls, True, int(margin > 0), 2 * abs(margin))
    return cv2.GaussianBlur(mask.astype(np.float32), (round(4 * sigma) + 1,) * 2, sigma)
