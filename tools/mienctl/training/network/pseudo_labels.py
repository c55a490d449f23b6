"""Model-made labels for the real faces: from the teacher, the attention mesh and each actor's neutral clips."""

import numpy as np

from mien.core.arrays import Array
from mien.core.measurements import PRESENCE_INTENSITY
from mienctl.export.face_network import AUS, SIDED_AUS
from mienctl.synthesis.behaviour import AuPattern
from mienctl.training.network.geometry import measure_geometry
from mienctl.training.network.samples import EMOTIONS, SampleTable, Source

Patterns = dict[str, list[list[AuPattern]]]
"""By emotion and publication, the alternative sets of AUs."""

_NEUTRAL = EMOTIONS.index("neutral")
_SPEECH_AUS = ("AU10", "AU16", "AU18", "AU20", "AU25", "AU26")
"""Neutral clips show these in part of their frames, so rest is a low quantile and not the median."""
_TEACHER_GAINS = dict.fromkeys(AUS, 1.0) | {
    **dict.fromkeys(("AU01", "AU02", "AU07", "AU14", "AU18", "AU23", "AU24"), 1.4),
    **dict.fromkeys(("AU04", "AU05", "AU09", "AU15", "AU17", "AU20"), 2.0),
}
"""The teacher has learned from renders, and reads these AUs too faintly on real faces."""
_IDENTITY_AUS, _IDENTITY_MARGIN = ("AU01", "AU02", "AU04", "AU05", "AU11", "AU15", "AU17"), 0.7
"""In a photo of an unknown person, that much of these AUs is taken to be their resting face."""
_TABLE_AUS, _TABLE_LEVEL = ("AU01", "AU02", "AU04", "AU05", "AU07", "AU09", "AU15", "AU17", "AU20"), 0.45
"""These rise in a clip as far as the published tables list them for its emotion."""
_CLOSED_LIP_AUS = ("AU14", "AU15", "AU17", "AU23", "AU24", "AU28")
"""The teacher misses these, so a low level is unlabelled where the lips are closed in an emotional clip."""
_CLOSURE_SCALE = (0.12, 0.35, 0.6, 0.8), (5, 3.5, 1, 0)
"""From the eye's opening over its resting value to AU45."""
_LIP_GAP_SCALE = (0.012, 0.03, 0.08, 0.155, 0.245), (0, 1.5, 3, 4, 5)
_MESH_POSE_GAINS = np.array([1.1, 1.15], np.float32)
_MARKER_WEIGHTS = np.array([0.2, 0.7], np.float32)
"""Of the yaw and pitch of Pointing'04's wall markers. With more, the network learns each person's own error."""
_MIN_OPENING_FOR_GAZE = 0.45


class _RestingValues:
    """Statistics of the neutral frames of each CREMA-D actor, and of each other source as a whole."""

    def __init__(self, real: SampleTable) -> None:
        self._is_neutral = real["emotions"][:, _NEUTRAL] > 0.55
        self._groups = np.where(real["source"] == Source.CREMA, real["identity"], -real["source"])

    def compute_quantile(self, values: Array, quantile: float = 0.5) -> Array:
        """For each row of `values`, the quantile over its group's neutral rows."""
        resting = np.zeros_like(values)
        for group in np.unique(self._groups):
            is_member = self._groups == group
            resting[is_member] = np.nanquantile(values[is_member & self._is_neutral], quantile, axis=0)
        return resting

    def subtract_rest(self, values: Array, quantile: float = 0.5) -> Array:
        return np.asarray(values - self.compute_quantile(values, quantile))


def label_real_faces(real: SampleTable, teacher_levels: Array, teacher_pose: Array, patterns: Patterns) -> None:
    """Set the AU, pose and gaze columns of `real` from the teacher's (rows, len(AUS)) and (rows, 2) outputs."""
    geometry, resting = measure_geometry(real), _RestingValues(real)
    openings = np.column_stack([geometry["left_eye_opening"], geometry["right_eye_opening"]])
    openings /= resting.compute_quantile(openings)
    levels = _calibrate_teacher_levels(real, teacher_levels, resting)
    _mix_geometry(levels, geometry, openings.mean(1), resting, real["source"] == Source.CREMA)
    _apply_emotion_tables(levels, real, patterns)
    is_uncertain = (
        (real["source"] == Source.CREMA) & (geometry["lip_gap"] < 0.02) & (real["emotions"][:, _NEUTRAL] < 0.5)
    )
    for au in _CLOSED_LIP_AUS:
        levels[au][is_uncertain & (levels[au] < PRESENCE_INTENSITY)] = np.nan
    real["levels"] = np.column_stack([*levels.values()]).clip(0, 5).astype(np.float32)
    real["side_levels"] = np.repeat(real["levels"][:, [*map(AUS.index, SIDED_AUS)], None], 2, axis=2)
    real["side_levels"][real["source"] == Source.FAIRFACE, :-1] = np.nan  # everyday smiles are often one-sided
    _label_pose_and_gaze(real, teacher_pose, geometry, resting)
    real["gaze"][openings.mean(1) < _MIN_OPENING_FOR_GAZE] = np.nan


def label_transfers(transfers: SampleTable, real: SampleTable) -> None:
    """A transfer has its recipient's pose, and the labels of the real frame whose expression it shows."""
    rows = np.flatnonzero(transfers["recipient"] >= 0)
    transfers["pose"][rows] = real["pose"][transfers["recipient"][rows]]
    rows = np.flatnonzero(transfers["source"] == Source.CREMA_TRANSFER)
    for name in ("levels", "side_levels", "emotions"):
        transfers[name][rows] = real[name][transfers["origin"][rows]]


def _calibrate_teacher_levels(real: SampleTable, teacher_levels: Array, resting: _RestingValues) -> dict[str, Array]:
    levels, is_photo = {}, real["source"] != Source.CREMA
    is_at_rest = np.isin(real["source"], (Source.LONDON, Source.POINTING)) & (real["emotions"][:, _NEUTRAL] == 1)
    for au, column in zip(AUS, teacher_levels.T, strict=True):
        deviation = resting.subtract_rest(column, 0.15 if au in _SPEECH_AUS else 0.45)
        margin = _IDENTITY_MARGIN * is_photo * (au in _IDENTITY_AUS)
        levels[au] = np.where(is_at_rest, 0, _TEACHER_GAINS[au] * (deviation - margin).clip(0))
    return levels


def _mix_geometry(
    levels: dict[str, Array], geometry: dict[str, Array], opening: Array, resting: _RestingValues, is_actor: Array
) -> None:
    """Distances from rest are known only for the actors. The factors are levels per face unit."""
    change = {name: resting.subtract_rest(values) for name, values in geometry.items()}
    estimates = {
        "AU01": (0.45 * is_actor, 48 * change["inner_brow_height"]),
        "AU02": (0.45 * is_actor, 48 * change["outer_brow_height"]),
        "AU04": (0.25 * is_actor, -42 * change["inner_brow_height"] - 30 * change["brow_distance"]),
        "AU05": (0.6 * is_actor, 9 * (opening - 1.08)),
        "AU18": (0.7 * is_actor, -45 * change["mouth_width"] - 1.3),
        "AU20": (0.4 * is_actor, 28 * change["mouth_width"] - 25 * change["corner_height"].clip(0) - levels["AU12"]),
        "AU25": (0.6, np.interp(geometry["lip_gap"], *_LIP_GAP_SCALE)),
        "AU26": (0.4 * is_actor, 20 * resting.subtract_rest(geometry["jaw_height"], 0.25)),
        "AU45": (np.where(is_actor, 0.55, 0.3), np.interp(opening, *_CLOSURE_SCALE)),
    }
    for au, (weight, estimate) in estimates.items():
        levels[au] = levels[au] + weight * (estimate.clip(0, 5) - levels[au])


def _apply_emotion_tables(levels: dict[str, Array], real: SampleTable, patterns: Patterns) -> None:
    shares = np.where((real["source"] == Source.CREMA)[:, None], real["emotions"], 0)
    for au in _TABLE_AUS:
        prevalence = [
            np.mean([np.mean([au in form for form in forms]) for forms in patterns.get(emotion) or [[frozenset()]]])
            for emotion in EMOTIONS
        ]
        levels[au] = levels[au] + _TABLE_LEVEL * (shares @ prevalence) * (1 + levels[au])


def _label_pose_and_gaze(
    real: SampleTable, teacher_pose: Array, geometry: dict[str, Array], resting: _RestingValues
) -> None:
    """In video the teacher gives only the mean pose, since expressions disturb it more than the rigid fit."""
    mesh_pose = real["mesh_pose"] * _MESH_POSE_GAINS
    video_pose = mesh_pose + resting.compute_quantile(teacher_pose - mesh_pose)
    pose = np.where((real["source"] == Source.CREMA)[:, None], video_pose, 0.7 * teacher_pose + 0.3 * mesh_pose)
    pose = np.where(np.isnan(pose), mesh_pose, pose)
    real["pose"] = np.where(np.isnan(real["pose"]), pose, pose + _MARKER_WEIGHTS * (real["pose"] - pose)).astype(
        np.float32
    )
    # The large factors are degrees per face unit. They keep the gaze constant while the actors move their heads, and
    # parallel to the head in Pointing'04. The median gaze of each group is toward the camera.
    yaw, pitch = real["mesh_pose"].T
    gaze_yaw = 0.63 * yaw + 570 * geometry["iris_right"]
    gaze_pitch = 0.73 * pitch + 400 * geometry["lid_height"] + 550 * geometry["iris_up"]
    real["gaze"] = resting.subtract_rest(np.column_stack([gaze_yaw, gaze_pitch])).astype(np.float32)
