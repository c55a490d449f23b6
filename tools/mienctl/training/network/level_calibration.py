"""Amplifies rare AUs and differences between the sides, which regression shrinks below the presence threshold."""

import cv2
import numpy as np
from scipy.linalg import block_diag
from sklearn.metrics import matthews_corrcoef

from mien.bundle.session import OnnxSession
from mien.core.arrays import Array
from mien.core.measurements import PRESENCE_INTENSITY
from mien.core.signals import LATERAL_SIGNALS
from mien.tracking.face_network import GRAPH_MEMBER
from mienctl.export import face_network
from mienctl.export.face_network import AUS, HEAD_SIZES, INPUT_SIZE, SIDED_AUS
from mienctl.training.network.samples import CROP_SIZE, PIXELS_PER_UNIT, SampleTable, Source

_LEVEL_GAINS, _SIDE_GAINS = np.linspace(1, 2, 11), np.linspace(1, 3, 11)
_MAX_RENDER_COUNT = 4000


def calibrate_levels(weights: dict[str, Array], table: SampleTable) -> dict[str, Array]:
    """`weights`, with each AU and each difference scaled by the gain with the best MCC on the renders of `table`."""
    rows = np.flatnonzero(table["source"] == Source.RENDER)[:_MAX_RENDER_COUNT]
    exported = face_network.export_face_network(weights)
    session = OnnxSession(exported.files[GRAPH_MEMBER])
    outputs = np.array([session(faces=_crop_view(table["image"][row])[None])[0][0] for row in rows])
    levels, sides = (outputs[:, [exported.outputs[name][1] for name in names]] for names in (AUS, LATERAL_SIGNALS))
    blocks = {name: np.eye(size) for name, size in HEAD_SIZES.items()}
    blocks["levels"] = np.diag(_select_gains(levels, table["levels"][rows], _LEVEL_GAINS))
    true_differences = np.ptp(table["side_levels"][rows], axis=2)
    side_gains = _select_gains(np.ptp(sides.reshape(len(rows), -1, 2), axis=2), true_differences, _SIDE_GAINS)
    side_gains[SIDED_AUS.index("AU45")] = 1  # a gain would turn blinks into winks
    blocks["side_levels"] = block_diag(*((1 + gain * np.array([[1, -1], [-1, 1]])) / 2 for gain in side_gains))
    transform = block_diag(*blocks.values()).astype(np.float32)
    return weights | {name: transform @ weights[name] for name in ("head_weight", "head_bias")}


def _select_gains(outputs: Array, labels: Array, gains: Array) -> Array:
    """For each column of `outputs` and `labels`, the lowest of `gains` with the best MCC."""
    scores = [
        [matthews_corrcoef(label >= PRESENCE_INTENSITY, gain * output > PRESENCE_INTENSITY) for gain in gains]
        for output, label in zip(outputs.T, labels.T, strict=True)
    ]
    return np.asarray(gains[np.round(scores, 2).argmax(1)])


def _crop_view(image: Array) -> Array:
    step, size = PIXELS_PER_UNIT / face_network.PIXELS_PER_UNIT, INPUT_SIZE[::-1]
    transform = np.column_stack([step * np.eye(2), (CROP_SIZE - 1 - step * (np.array(size) - 1)) / 2])
    return cv2.warpAffine(image, transform, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
