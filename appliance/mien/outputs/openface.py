"""The frames CSV in OpenFace 2's columns, units and signs."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mien.bundle import Manifest
from mien.core.arrays import Array
from mien.core.atomic_write import match_file_start
from mien.core.measurements import FaceMeasurement
from mien.core.openface_pose import EYE_WIDTH_MM, convert_to_openface
from mien.core.results import FrameResult
from mien.core.signals import SignalSelector
from mien.outputs.frames import format_csv_line, format_source_cell
from mien.tracking import landmark_indices

_INTENSITY_AUS = [f"AU{number:02}" for number in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)]
_PRESENCE_AUS = sorted([*_INTENSITY_AUS, "AU28"])
_DEFAULT_FRAME_SIZE = 640, 480
_is_own_output = match_file_start(
    rb"frame,face_id,timestamp,confidence,success,pose_Tx,[^\n]*,AU45_c(,gaze_angle_x,gaze_angle_y)?(,source)?\n"
    rb"\d+,\d+,[\d.]+,(1\.00,1,|0\.00,0,NaN)"
)
"""OpenFace itself never writes a confidence of 1, or NaN for an untracked frame."""


class OpenFaceFormat:
    """OpenFace writes one file per input. If several inputs share a file, `has_source` adds a `source` column."""

    def __init__(self, manifest: Manifest, has_source: bool) -> None:
        decimals = {f"pose_{part}{axis}": count for part, count in (("T", 1), ("R", 3)) for axis in "xyz"}
        decimals |= {f"{axis}_{index}": 1 for axis in "xyXYZ" for index in range(len(landmark_indices.IBUG68))}
        decimals |= {f"{au}_r": 2 for au in _INTENSITY_AUS} | {f"{au}_c": 2 for au in _PRESENCE_AUS}
        decimals |= {"gaze_angle_x": 3, "gaze_angle_y": 3}
        key_columns = ["frame", "face_id", "timestamp", "confidence", "success"]
        self.header = format_csv_line([*key_columns, *decimals, *["source"] * has_source])
        self._template = "".join(f",%.{count}f" for count in decimals.values())
        self._empty_cells = ",NaN" * len(decimals)
        self._has_source = has_source
        self._intensity_selector = SignalSelector(manifest.aus, _INTENSITY_AUS)
        self._presence_selector = SignalSelector(manifest.aus, _PRESENCE_AUS)
        self._gaze_selector = SignalSelector(manifest.signals, ["gaze_yaw", "gaze_pitch"])

    def format_rows(self, source: str, results: Sequence[FrameResult]) -> str:
        ending = f",{format_source_cell(source)}\n" if self._has_source else "\n"
        rows = []
        for result in results:
            frame_number, timestamp, frame_size = (
                result.frame + 1,
                f"{result.time:.3f}",
                result.frame_size or _DEFAULT_FRAME_SIZE,
            )
            for face in result.faces:
                cells = (self._template % self._compute_values(face.measurement, frame_size)).replace("nan", "NaN")
                rows.append(f"{frame_number},{face.measurement.face},{timestamp},1.00,1{cells}{ending}")
            if not result.faces:
                rows.append(f"{frame_number},0,{timestamp},0.00,0{self._empty_cells}{ending}")
        return "".join(rows)

    def is_own_output(self, path: Path) -> bool:
        return _is_own_output(path)

    def _compute_values(self, measurement: FaceMeasurement, frame_size: tuple[int, int]) -> tuple[float, ...]:
        focal_length = 250 * (frame_size[0] / 640 + frame_size[1] / 480)  # OpenFace's default, in pixels
        landmarks = measurement.landmarks
        pixels = (
            np.full((len(landmark_indices.IBUG68), 3), np.nan)
            if landmarks is None
            else landmarks[landmark_indices.IBUG68]
        )
        depth = (focal_length + pixels[:, 2:] - pixels[:, 2].mean()) * EYE_WIDTH_MM / measurement.size
        points_mm = np.hstack([(pixels[:, :2] - np.divide(frame_size, 2)) * depth / focal_length, depth])
        position = points_mm.mean(0)
        parts = (
            position,
            convert_to_openface(measurement.pose, position),
            pixels.T[:2].ravel(),
            points_mm.T.ravel(),
            self._intensity_selector.select_signals(measurement.intensity),
            self._presence_selector.select_signals(measurement.probability).round(),
            self._compute_gaze_angles(measurement, position),
        )
        return tuple(np.concatenate(parts).tolist())

    def _compute_gaze_angles(self, measurement: FaceMeasurement, position: Array) -> tuple[float, float]:
        """Radians from the optical axis, positive toward the image's right and down."""
        yaw, pitch = np.radians(self._gaze_selector.select_signals(measurement.signals)).tolist()
        x, y, z = position.tolist() if position[2] > 0 else (0, 0, 1)
        return yaw - math.atan2(x, z), -pitch - math.atan2(y, z)
