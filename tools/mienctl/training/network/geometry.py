"""Measurements on the landmarks of samples, with the head's pose removed."""

import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Pose
from mienctl.training.network.samples import SampleTable

_MEASUREMENTS = {
    "left_eye_opening": (1, [374, 373, 380], [386, 387, 385]),
    "right_eye_opening": (1, [145, 144, 153], [159, 160, 158]),
    "inner_brow_height": (1, [133, 362], [107, 336, 55, 285]),
    "outer_brow_height": (1, [33, 263], [63, 293, 105, 334]),
    "brow_distance": (0, [336, 285], [107, 55]),
    "lip_gap": (1, [14, 87, 317], [13, 82, 312]),
    "jaw_height": (1, [152, 175, 199], [2, 98, 327]),
    "mouth_width": (0, [291], [61]),
    "corner_height": (1, [2, 98, 327], [61, 291]),
    "lid_height": (1, [33, 133, 362, 263], [159, 145, 386, 374]),
}
"""The axis, and the two groups of landmarks between whose centroids the distance is taken."""


def compute_rotations(table: SampleTable) -> Array:
    """(rows, 3, 3) rotations from the head's axes to face units."""
    return np.array([Pose(yaw, pitch, 0).to_matrix() for yaw, pitch in np.nan_to_num(table["mesh_pose"])], np.float32)


def measure_geometry(table: SampleTable) -> dict[str, Array]:
    """Each of _MEASUREMENTS for each row, in face units, plus the irises' offsets from the eye corners."""
    rotations, landmarks = compute_rotations(table), table["landmarks"]

    def get_centroid(indices: list[int]) -> Array:
        return np.asarray(landmarks[:, indices].mean(1, dtype=np.float32))

    measurements = {
        name: ((get_centroid(first) - get_centroid(second)) * rotations[:, :, axis]).sum(1)
        for name, (axis, first, second) in _MEASUREMENTS.items()
    }
    iris_offset = table["iris_centers"].mean(1) - get_centroid([33, 133, 362, 263])[:, :2]
    return measurements | {"iris_right": iris_offset[:, 0], "iris_up": -iris_offset[:, 1]}
