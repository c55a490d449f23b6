"""Baltrušaitis et al.'s estimate of a person's neutral landmarks from any one frame."""

import msgspec
import numpy as np

from mien.core.arrays import Array
from mien.tracking import landmark_indices

_STABLE_PAIRS = np.array(
    [
        (landmark_indices.RIGHT_EYE_INNER, landmark_indices.LEFT_EYE_INNER),
        (landmark_indices.NOSE_TIP, landmark_indices.NOSE_ROOT),
        (landmark_indices.RIGHT_EYE_OUTER, landmark_indices.NOSE_TIP),
        (landmark_indices.LEFT_EYE_OUTER, landmark_indices.NOSE_TIP),
        (landmark_indices.RIGHT_EYE_OUTER, landmark_indices.RIGHT_EYE_INNER),
        (landmark_indices.LEFT_EYE_OUTER, landmark_indices.LEFT_EYE_INNER),
    ]
)


def compute_stable_features(shape: Array) -> Array:
    """Shape (5,): a constant 1, then Baltrušaitis et al.'s four expression-invariant distances."""
    lengths = np.linalg.norm(shape[_STABLE_PAIRS[:, 0]] - shape[_STABLE_PAIRS[:, 1]], axis=1)
    return np.array([1, *lengths[:2], lengths[2:4].mean(), lengths[4:].mean()], np.float32)


class NeutralShapeModel(msgspec.Struct):
    """A PCA model of neutral shapes, and a regression from stable features to its parameters."""

    mean: np.ndarray
    modes: np.ndarray
    regression: np.ndarray

    def estimate_neutral_shape(self, shape: Array) -> Array:
        """Both shapes are (468, 3)."""
        return np.asarray(self.mean + np.tensordot(self.regression @ compute_stable_features(shape), self.modes, 1))
