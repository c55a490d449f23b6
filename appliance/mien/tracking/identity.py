"""Appearance signatures of the face mesh, for id association.

A signature is too coarse to identify a person, and is deleted with its track.
"""

import cv2
import msgspec
import numpy as np

from mien.core.arrays import Array
from mien.sources.image import downsample_image
from mien.tracking import landmark_indices

COLOR_FEATURE_COUNT = 3 * landmark_indices.COUNT // 2
"""The number of color features, which are the last ones."""
_PYRAMID_LEVEL = 2


def compute_identity_features(crop: Array, crop_landmarks: Array, shape: Array) -> Array:
    """Shape (feature_count,): a subset of the normalized landmarks, then the log color at the landmarks."""
    small_crop = downsample_image(crop, _PYRAMID_LEVEL)
    positions = crop_landmarks[None, ::2, :2] / 2**_PYRAMID_LEVEL - 0.5
    colors = cv2.remap(small_crop, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.concatenate((shape[::4].ravel(), np.log(colors.ravel() + np.float32(8))))


class IdentityModel(msgspec.Struct):
    projection: np.ndarray
    """Shape (signature_size, feature_count). Signatures of different people are more than 1 apart."""
