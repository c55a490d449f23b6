"""Upright SIFT descriptors (Lowe 1999) at given landmarks, as an ONNX graph.

Two approximations reduce it to matrix products. Gradients are taken at every second pixel, which the
blur allows, and each is split between its two nearest orientations as a vector, not by angle.
"""

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.measurement.alignment import SIZE
from mien.tracking import landmark_indices
from mienctl.export.graph import Graph

DIAMETER = 24
POINTS = np.r_[landmark_indices.IBUG68[17:], 9, 151, 69, 299, 143, 372, 118, 347, 205, 425, 202, 422, 199]
"""64 landmarks: brows, eyes, nose and lips, then the skin where wrinkles form."""

_CELL = DIAMETER / 4
_BLUR = np.sqrt(1.6**2 - 0.5**2)
_WINDOW = 16
_BLOCK = 4
_PADDED_WINDOW = _WINDOW + _BLOCK
_SUBCELL_STEPS = 16
"""Positions per cell at which the weights are tabulated."""
_GRID = SIZE // 2 + _PADDED_WINDOW  # with a border of zeros, so that no window leaves it


def export_sift() -> bytes:
    """From `face` and `face_landmarks` to `sift`, (64, 128) and of unit length, in OpenCV's order."""
    graph = Graph("sift")
    op = graph.op
    face = op("Cast", graph.input("face", [SIZE, SIZE], np.uint8), to=1)
    landmarks = op("Gather", graph.input("face_landmarks", [landmark_indices.COUNT, 2]), POINTS)
    centres = op("Add", op("Mul", op("Clip", landmarks, 0.0, SIZE - 1.0), 0.5), _WINDOW / 2)
    # Gather costs time per index, so a window is gathered as whole blocks of cells, with one block of padding.
    corners = op("Sub", op("Floor", centres), _WINDOW / 2 - 1)
    blocks = op("Floor", op("Div", corners, [_BLOCK, 1.0]))
    first = op("Cast", op("MatMul", blocks, [[1.0], [_GRID / _BLOCK]]), to=7)
    offsets = (np.arange(_WINDOW)[:, None] * (_GRID // _BLOCK) + np.arange(_PADDED_WINDOW // _BLOCK)).ravel()
    patches = op(
        "Gather", op("Reshape", _add_orientation_channels(graph, face), [-1, _BLOCK * 8]), op("Add", first, offsets)
    )
    inset = op("Cast", op("Mul", op("Sub", centres, op("Mul", blocks, [_BLOCK, 1.0])), float(_SUBCELL_STEPS)), to=7)
    horizontal, vertical = (
        op("Gather", _compute_cell_weights(length), op("Gather", inset, axis, axis=1))
        for axis, length in enumerate((_PADDED_WINDOW, _WINDOW))
    )
    rows = op("MatMul", vertical, op("Reshape", patches, [-1, _WINDOW, _PADDED_WINDOW * 8]))
    cells = op("MatMul", op("Unsqueeze", horizontal, [1]), op("Reshape", rows, [-1, 4, _PADDED_WINDOW, 8]))
    raw = op("Add", op("Reshape", cells, [-1, 128]), 1e-3)
    clipped = op("Clip", op("LpNormalization", raw, axis=1), 0.0, 0.2)
    graph.output("sift", op("LpNormalization", clipped, axis=1), [len(POINTS), 128])
    return graph.serialize()


def _add_orientation_channels(graph: Graph, face: str) -> str:
    """The gradient's component in each of eight directions, shape (grid cells, 8)."""
    op = graph.op
    blur = cv2.GaussianBlur(np.eye(SIZE), (1, 13), 0, sigmaY=_BLUR)
    derivative = np.zeros_like(blur)
    derivative[1:-1] = blur[2:] - blur[:-2]
    vertical = op("MatMul", np.vstack([blur[::2], -derivative[::2]]), face)
    border = (_WINDOW // 2, _WINDOW // 2 + _BLOCK)
    right, up = (
        op(
            "Pad",
            op("MatMul", op("Slice", vertical, [start], [start + SIZE // 2]), horizontal[::2].T),
            np.repeat(border, 2),
        )
        for start, horizontal in ((0, derivative), (SIZE // 2, blur))
    )
    gradients = op("Concat", op("Reshape", right, [1, -1]), op("Reshape", up, [1, -1]), axis=0)
    # A component is the minimum of two linear functions, each of which is 0 at one neighbouring direction.
    components = [
        op("Gemm", gradients, _compute_boundary_normals(direction_offset), transA=1) for direction_offset in (-1, 1)
    ]
    return op("Relu", op("Min", *components))


def _compute_boundary_normals(direction_offset: int) -> Array:
    angles = (np.arange(8) + direction_offset) * np.pi / 4
    return np.array([np.cos(angles), np.sin(angles)])


def _compute_cell_weights(length: int) -> Array:
    """(centres, 4, length) along one axis: each cell's triangle times the Gaussian window."""
    centres = (np.arange(_WINDOW * _SUBCELL_STEPS) + 0.5) / _SUBCELL_STEPS
    position = (np.arange(length) - centres[:, None, None]) * 2 / _CELL
    triangle = np.maximum(1 - np.abs(position - (np.arange(4)[:, None] - 1.5)), 0)
    return np.asarray(triangle * np.exp(-(position**2) / 8))
