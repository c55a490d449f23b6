"""Baltrušaitis et al.'s Gabor features, as an ONNX graph: 10x10 patches, 3 scales, 6 orientations."""

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.measurement.alignment import SIZE
from mien.tracking import landmark_indices
from mienctl.export.graph import Graph

REGIONS = {
    "forehead": 151,
    "brow": 105,
    "glabella": 9,
    "eye": 145,
    "nose": 129,
    "mouth corner": 61,
    "lips": 13,
    "chin": 18,
}
"""The landmark at the centre of each patch."""
PATCH_SIZE = 10
"""Pixels of the aligned face at half size."""
WAVELENGTHS = (3.0, 5.0, 8.0)
ORIENTATION_COUNT = 6
FEATURE_COUNT = len(WAVELENGTHS) * ORIENTATION_COUNT * PATCH_SIZE**2
KERNEL_SIZE = 13
_WINDOW_SIZE = PATCH_SIZE + KERNEL_SIZE - 1


def build_kernels() -> Array:
    """(2, 18, 13, 13): the even and the odd filter of each scale and orientation."""
    bank = np.array(
        [
            [
                cv2.getGaborKernel(
                    (KERNEL_SIZE, KERNEL_SIZE),
                    0.4 * wavelength,
                    np.pi * orientation / ORIENTATION_COUNT,
                    wavelength,
                    1,
                    phase,
                )
                for wavelength in WAVELENGTHS
                for orientation in range(ORIENTATION_COUNT)
            ]
            for phase in (0, np.pi / 2)
        ]
    )
    bank -= bank.mean((2, 3), keepdims=True)
    return np.asarray(bank / np.linalg.norm(bank, axis=(2, 3), keepdims=True))


def export_gabor() -> bytes:
    """From `face` and `face_landmarks` to `gabor`: each region's magnitudes, of unit length."""
    graph = Graph("gabor")
    op = graph.op
    side = SIZE // 2
    face = op("Reshape", op("Cast", graph.input("face", [SIZE, SIZE], np.uint8), to=1), [1, 1, SIZE, SIZE])
    downsampled = op("Reshape", op("AveragePool", face, kernel_shape=[2, 2], strides=[2, 2]), [-1])
    centres = op("Gather", graph.input("face_landmarks", [landmark_indices.COUNT, 2]), list(REGIONS.values()))
    corners = op("Floor", op("Sub", op("Mul", centres, 0.5), _WINDOW_SIZE / 2))
    grid = np.mgrid[:_WINDOW_SIZE, :_WINDOW_SIZE][::-1].reshape(2, -1).T.astype(float)
    coordinates = op("Clip", op("Add", op("Unsqueeze", corners, [1]), grid), 0.0, side - 1.0)
    windows = op("Gather", downsampled, op("Cast", op("MatMul", coordinates, [1.0, side]), to=7))
    filtered = op(
        "Conv",
        op("Reshape", windows, [-1, 1, _WINDOW_SIZE, _WINDOW_SIZE]),
        build_kernels().reshape(-1, 1, KERNEL_SIZE, KERNEL_SIZE),
    )
    pairs = op("Reshape", op("Mul", filtered, filtered), [-1, 2, FEATURE_COUNT])
    magnitudes = op("Sqrt", op("Add", op("MatMul", [1.0, 1.0], pairs), 1e-6))
    graph.output("gabor", op("LpNormalization", magnitudes, axis=1), [len(REGIONS), FEATURE_COUNT])
    return graph.serialize()
