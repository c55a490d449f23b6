"""Parses the rows of a frames CSV in mien's or OpenFace's format."""

import math
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from mien.bundle import Manifest
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.face_state import FaceStateStore
from mien.core.frame_columns import FRAME_COLUMNS, SHOULDER_COLUMNS, get_probability_column
from mien.core.geometry import Box, Pose
from mien.core.labels import LabelSet
from mien.core.measurements import PRESENCE_INTENSITY, FaceMeasurement, FrameMeasurements, Shoulders
from mien.core.openface_pose import EYE_WIDTH_MM, convert_from_openface
from mien.core.speech import SpeechDetector
from mien.core.tabular import Table, normalize_column_name
from mien.sources.file_types import is_photo

_OPENFACE_FOCAL_LENGTH = 500
_OPENFACE_KEYS = frozenset({"pose_rx", "au12_r", "au12_c"})
_OPENFACE_OUTLINE = (0, 8, 16, 19, 24)
"""The landmarks that span the face: both ends of the jaw, the chin and the brows."""
_MIN_PRESENT_PROBABILITY, _MAX_ABSENT_PROBABILITY = 0.61, 0.49


class Row(NamedTuple):
    source: str
    frame: FrameMeasurements
    """With at most one face. `is_photo` is valid only if the recording has no other frame."""


def is_frames_header(keys: set[str]) -> bool:
    has_values = bool(keys & {"yaw", "au12", *_OPENFACE_KEYS})
    return has_values and (("frame" in keys and bool(keys & {"time", "timestamp"})) or _is_openface_photo_header(keys))


def _is_openface_photo_header(keys: set[str]) -> bool:
    """OpenFace's FaceLandmarkImg writes neither frames nor times."""
    return {"face", "confidence"} <= keys and bool(keys & _OPENFACE_KEYS) and not keys & {"frame", "time", "timestamp"}


class RowParser:
    def __init__(self, table: Table, manifest: Manifest, settings: AnalysisSettings) -> None:
        self._table, self._au_names = table, manifest.aus
        self._slopes = np.array([au.slope for au in manifest.action_units])
        self._is_openface_photo = _is_openface_photo_header({*table.keys})
        self._is_openface = "timestamp" in table.keys or self._is_openface_photo
        self._detects_speech = self._is_openface or "speaking" not in table.keys
        self._source_index, self._face_index = table.find_column("source"), table.find_column("face", "face_id")
        self._frame_index = table.find_column("frame")
        self._columns = _get_openface_columns(manifest) if self._is_openface else _get_mien_columns(manifest)
        disabled_kinds = ["intensity", "presence", "probability", "speaking"] * (not settings.aus)
        disabled_kinds += ["shoulders"] * (not settings.shoulders)
        keys = [None if kind in disabled_kinds else normalize_column_name(name) for kind, name in self._columns]
        # OpenFace has both x_0 and X_0, and the pixels come first. Index -1 is an empty cell appended to each row.
        indices = [table.keys.index(key) if key in table.keys else -1 for key in keys]
        self._select_cells, self._last_index = itemgetter(*indices), max(indices)
        self._speech_detectors = FaceStateStore[SpeechDetector]()

    def parse_rows(self) -> Iterator[Row]:
        table, previous_source = self._table, None
        for cells in table:
            cells.append("")
            source = cells[self._source_index].strip() if self._source_index is not None else table.name
            if source != previous_source:
                self._speech_detectors, previous_source = FaceStateStore(), source
            values = self._parse_numbers(self._select_cells(cells))
            time = 0.0 if self._is_openface_photo else self._get_scalar(values, "time")
            if not 0 <= time < math.inf or np.isinf(values).any():
                raise table.make_error("has a missing or negative time, or an infinite value")
            frame_index = (
                0 if self._frame_index is None else table.parse_integer(cells[self._frame_index]) - self._is_openface
            )
            face_cell = cells[self._face_index].strip() if self._face_index is not None else "0"
            is_tracked = bool(face_cell) and not (self._is_openface and self._get_scalar(values, "success") == 0)
            if is_tracked and self._is_openface and table.width <= self._last_index:
                raise table.make_error("is cut short")
            faces = [self._create_measurement(table.parse_integer(face_cell), time, values)] if is_tracked else []
            yield Row(source, self._create_frame(source, frame_index, time, faces, values))

    def _parse_numbers(self, cells: Sequence[str]) -> Array:
        try:
            return np.array([cell or "nan" for cell in cells], float)
        except ValueError:
            return np.array([self._table.parse_number(cell) for cell in cells])

    def _get_array(self, values: Array, kind: str) -> Array:
        return values[self._columns.get_slice(kind)]

    def _get_scalar(self, values: Array, kind: str) -> float:
        return float(self._get_array(values, kind)[0])

    def _create_frame(
        self, source: str, frame_index: int, time: float, faces: list[FaceMeasurement], values: Array
    ) -> FrameMeasurements:
        is_photo_row = self._is_openface_photo or (frame_index == 0 and is_photo(PurePath(source)))
        if self._is_openface:
            return FrameMeasurements(frame_index, time, faces, is_photo_row)
        if faces and frame_index == 0 and "gesture_nod" in self._table.keys:  # movements are unknown only in photos
            is_photo_row = math.isnan(self._get_scalar(values, "nod"))
        face_count, width, height = map(int, np.nan_to_num(self._get_array(values, "frame")))
        frame_size = (width, height) if width > 0 and height > 0 else None
        return FrameMeasurements(frame_index, time, faces, is_photo_row, face_count, frame_size)

    def _create_measurement(self, face_id: int, time: float, values: Array) -> FaceMeasurement:
        intensity, presence = self._get_array(values, "intensity"), self._get_array(values, "presence")
        if (intensity > 5.5).any() or (presence > 1).any():
            raise self._table.make_error("has an AU intensity above 5, or a presence above 1")
        speaking = None
        if self._detects_speech:
            self._speech_detectors.expire(time)
            speech_detector = self._speech_detectors.get(face_id, time, SpeechDetector, self._au_names)
            speaking = speech_detector.detect_speech(time, intensity)
        elif not math.isnan(stored_speaking := self._get_scalar(values, "speaking")):
            speaking = bool(stored_speaking)
        probability = self._estimate_probability(intensity, presence)
        if self._is_openface:
            return FaceMeasurement(face_id, *self._convert_openface_geometry(values), intensity, probability, speaking)
        stored_probability = self._get_array(values, "probability")
        # The stored probability is ignored where the user has edited the presence column.
        probability = np.where(np.rint(stored_probability) == presence, stored_probability, probability)
        box, size = Box(*self._get_array(values, "box").tolist()), self._get_scalar(values, "size")
        return FaceMeasurement(
            face_id,
            box,
            Pose(*self._get_array(values, "pose").tolist()),
            size if size > 0 else box.width if box.width > 0 else math.nan,
            intensity,
            probability,
            speaking,
            Shoulders(*self._get_array(values, "shoulders").tolist()),
            signals=self._get_array(values, "signals"),
        )

    def _estimate_probability(self, intensity: Array, presence: Array) -> Array:
        """For files without probabilities. Grading them by intensity gives events the same hysteresis as in video."""
        presence = np.where(np.isnan(presence), np.sign(intensity - PRESENCE_INTENSITY + 1e-6).clip(0), presence)
        graded = 0.5 + 0.5 * np.tanh(self._slopes * (intensity - PRESENCE_INTENSITY) / 2)
        bounded = np.where(
            presence > 0.5, np.maximum(graded, _MIN_PRESENT_PROBABILITY), np.minimum(graded, _MAX_ABSENT_PROBABILITY)
        )
        return np.where(np.isnan(bounded), presence, bounded.round(3))

    def _convert_openface_geometry(self, values: Array) -> tuple[Box, Pose, float]:
        xs, ys = self._get_array(values, "x").tolist(), self._get_array(values, "y").tolist()
        position = self._get_array(values, "position")
        size = _OPENFACE_FOCAL_LENGTH * EYE_WIDTH_MM / position.item(2) if position[2] > 0 else math.nan
        box = Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
        return box, convert_from_openface(self._get_array(values, "rotation"), position), size


def _get_mien_columns(manifest: Manifest) -> LabelSet:
    return LabelSet(
        {
            **{name: [name] for name in ("time", "size", "speaking")},
            "nod": ["gesture_nod"],
            "box": Box._fields,
            "pose": Pose._fields,
            "intensity": manifest.aus,
            "presence": [f"{au}_on" for au in manifest.aus],
            "probability": [get_probability_column("au", au) for au in manifest.aus],
            "shoulders": SHOULDER_COLUMNS,
            "signals": manifest.signals,
            "frame": FRAME_COLUMNS,
        }
    )


def _get_openface_columns(manifest: Manifest) -> LabelSet:
    return LabelSet(
        {
            "time": ["timestamp"],
            "success": ["success"],
            "position": [f"pose_T{axis}" for axis in "xyz"],
            "rotation": [f"pose_R{axis}" for axis in "xyz"],
            "intensity": [f"{au}_r" for au in manifest.aus],
            "presence": [f"{au}_c" for au in manifest.aus],
            **{axis: [f"{axis}_{index}" for index in _OPENFACE_OUTLINE] for axis in "xy"},
        }
    )
