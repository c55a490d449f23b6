"""Decomposition of landmarks into head pose, size and normalized shape."""

import cv2
import msgspec
import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.tracking import landmark_indices


def align_procrustes(landmarks: Array, mean: Array) -> tuple[Array, Pose, float]:
    """Align `landmarks` to `mean`, both (468, 3), on the rigid points. Returns shape, pose and size in pixels."""
    rigid, target = landmarks[landmark_indices.RIGID], mean[landmark_indices.RIGID]
    center = rigid.mean(0)
    rigid -= center
    singular_values, u, vt = cv2.SVDecomp(rigid.T @ target)
    rotation = u @ vt
    size = float(np.vdot(rigid, rigid) / singular_values.sum())
    return (landmarks - center) @ (rotation / size), Pose.from_matrix(rotation), size


def compute_pose_features(pose: Pose, shape: Array) -> Array:
    return np.concatenate(((pose.yaw, pose.pitch, 1), shape[::4].ravel()))


class ShapeModel(msgspec.Struct):
    mean: np.ndarray
    """Shape (468, 3): frontal neutral landmarks, in distances between the outer eye corners.
    The rigid points are centered on the origin."""
    pose_correction: np.ndarray
    """Shape (2, feature_count): maps pose features to yaw and pitch, which the mesh underestimates."""
    pose_gain: np.ndarray
    """Shape (2,): a correction of yaw and pitch from the angles alone, which blinks and speech barely affect."""

    def decompose_landmarks(self, landmarks: Array) -> tuple[Array, Pose, float, Array]:
        """Shape, gain-corrected pose, size in pixels, and the degrees that the full correction would add."""
        shape, pose, size = align_procrustes(landmarks, self.mean)
        scaled_angles = self.pose_gain * pose[:2]
        yaw, pitch = scaled_angles.tolist()
        return (
            shape,
            Pose(yaw, pitch, pose.roll),
            size,
            self.pose_correction @ compute_pose_features(pose, shape) - scaled_angles,
        )
