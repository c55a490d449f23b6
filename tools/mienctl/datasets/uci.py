"""UCI Grammatical Facial Expressions: Kinect points of two signers, with nods and shakes marked."""

from pathlib import Path

import numpy as np

from mien.core.arrays import Array
from mienctl.datasets.labelled_track import LabelledTrack

SIGNERS = ("a", "b")
_SENTENCE_GESTURES = {"affirmative": "nod", "negative": "shake"}
_NOSE, _OUTLINE = slice(36, 48), slice(68, 87)
_NOSE_DEPTH = 0.75
"""Depth of the nose in front of the face contour, in interocular distances."""


def read_signer_tracks(data_directory: Path, signer: str, au_count: int) -> list[LabelledTrack]:
    """Affirmative and negative sentences only: the other kinds contain unlabelled head movement."""
    tracks = []
    for kind, gesture in _SENTENCE_GESTURES.items():
        table = np.loadtxt(data_directory / "uci-gfe" / f"{signer}_{kind}_datapoints.txt.gz", skiprows=1)
        targets = np.loadtxt(data_directory / "uci-gfe" / f"{signer}_{kind}_targets.txt.gz")
        labels = {name: targets * (name == gesture) for name in _SENTENCE_GESTURES.values()}
        head = _estimate_head_pose(table[:, 1:].reshape(len(table), -1, 3)[..., :2])
        unknown = np.full((len(table), au_count), np.nan)
        times = np.maximum.accumulate(table[:, 0] - table[0, 0])
        tracks.append(LabelledTrack(times, head, unknown, np.zeros(len(table), bool), unknown[:, :2], labels))
    return tracks


def _estimate_head_pose(points: Array) -> Array:
    """Yaw, pitch, roll (degrees) and size, shape (frames, 4), from the nose offset. Kinect depth is too noisy."""
    interocular = points[:, 8:16].mean(1) - points[:, :8].mean(1)
    interocular *= np.sign(interocular[:, :1])
    size = np.linalg.norm(interocular, axis=1)
    offset = (points[:, _NOSE].mean(1) - points[:, _OUTLINE].mean(1)) / (_NOSE_DEPTH * np.median(size))
    yaw, pitch = np.degrees(np.arctan((offset - np.median(offset, axis=0)) * [1, -1])).T
    return np.column_stack([yaw, pitch, np.degrees(np.arctan2(interocular[:, 1], interocular[:, 0])), size])
