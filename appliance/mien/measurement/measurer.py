"""The per-frame stages: tracking, action units and shoulders."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.face_state import FaceStateStore
from mien.core.geometry import Box, Pose
from mien.core.measurements import UNKNOWN_SHOULDERS, FaceMeasurement, FrameMeasurements
from mien.core.timing import TimingHook, ignore_stage
from mien.measurement.action_units import ActionUnitEstimate, ActionUnitEstimator, ActionUnitModel
from mien.measurement.baseline import Baseline
from mien.measurement.calibration import MAX_FRAME_COUNT, Calibration
from mien.measurement.face_model import Features
from mien.measurement.shoulders import ShoulderEstimator
from mien.measurement.visibility import find_outside_regions
from mien.sources.frame import Frame
from mien.sources.image import Image
from mien.tracking.face import Face
from mien.tracking.tracker import Tracker

_PRUNING_INTERVAL = 1.0
"""Seconds between removals of the baselines of faces that the tracker has forgotten."""


class FaceMeasurer:
    """The state of one stream. `baseline` applies to every face; `face_ids` supplies the ids of new faces.

    With `remembers_faces`, a person who returns after any time gets the same id and baseline.
    """

    def __init__(
        self,
        bundle: Bundle,
        settings: AnalysisSettings,
        baseline: Baseline | None = None,
        face_ids: Iterator[int] | None = None,
        timing_hook: TimingHook = ignore_stage,
        *,
        remembers_faces: bool = False,
    ) -> None:
        face_ids = face_ids or itertools.count()
        self._tracker = Tracker(bundle, settings.max_faces, face_ids, timing_hook, remembers_faces=remembers_faces)
        self._model = bundle.get_shared(ActionUnitModel)
        self._estimator = ActionUnitEstimator(self._model, baseline)
        self._settings, self._timing_hook = settings, timing_hook
        self._shoulder_estimators = FaceStateStore[ShoulderEstimator]()
        unknown_aus, unknown_signals = (np.full(len(x), np.nan) for x in (self._model.aus, bundle.manifest.signals))
        self._unknown_estimate = ActionUnitEstimate(unknown_aus, unknown_aus, None, unknown_signals)
        self._calibration: Calibration | None = None
        self._calibration_duration = self._calibration_start = self._time = math.nan
        self._pruning_time = -math.inf

    def measure_faces(self, frame: Frame) -> FrameMeasurements:
        self._time = frame.time
        faces = self._tracker.track_faces(frame)
        boxes = [face.fit.compute_box() for face in faces]
        poses = [Pose(round(yaw, 2), round(pitch, 2), round(roll, 2)) for _, _, (yaw, pitch, roll) in faces]
        if self._calibration and math.isnan(self._calibration_start):
            self._calibration_start = frame.time
        if self._settings.aus:
            estimates = self._estimate_action_units(frame, faces, boxes, poses)
        else:
            estimates = [self._unknown_estimate] * len(faces)
        self._timing_hook("action units")
        self._shoulder_estimators.expire(frame.time)
        measurements = []
        for face, box, pose, (intensity, probability, speaking, signals) in zip(
            faces, boxes, poses, estimates, strict=True
        ):
            shoulders = UNKNOWN_SHOULDERS
            if self._settings.shoulders and not frame.is_photo:
                estimator = self._shoulder_estimators.get(face.id, frame.time, ShoulderEstimator)
                shoulders = estimator.estimate_shoulders(frame.time, frame.image, face)
            size, get_landmarks = round(face.fit.size, 2), face.fit.get_landmark_function()
            measurements.append(
                FaceMeasurement(
                    face.id, box, pose, size, intensity, probability, speaking, shoulders, get_landmarks, signals
                )
            )
        self._timing_hook("shoulders")
        return FrameMeasurements(frame.index, frame.time, measurements, frame.is_photo, self._tracker.face_count)

    def start_calibration(self, duration: float) -> None:
        """Take the next `duration` seconds of frames as the neutral baseline of the faces in them."""
        self._calibration = Calibration(self._model)
        self._calibration_duration, self._calibration_start = duration, math.nan

    def poll_calibration(self) -> list[int] | None:
        """None until a calibration has finished. Then, once, the ids of the faces that got a baseline."""
        if not self._time - self._calibration_start >= self._calibration_duration:
            return None
        return sorted(self.finish_calibration())

    def finish_calibration(self) -> dict[int, Baseline]:
        """Apply and return the baselines of the frames since `start_calibration`, by face id."""
        baselines = self._calibration.compute_baselines() if self._calibration else {}
        self._calibration, self._calibration_start = None, math.nan
        for face_id, baseline in baselines.items():
            self._estimator.set_baseline(face_id, baseline)
        return baselines

    def _estimate_action_units(
        self, frame: Frame, faces: list[Face], boxes: list[Box], poses: list[Pose]
    ) -> list[ActionUnitEstimate]:
        if frame.time - self._pruning_time > _PRUNING_INTERVAL:
            self._pruning_time = frame.time
            self._estimator.retain_faces(self._tracker.get_known_ids())
        if not faces:
            self._estimator.skip_frame()
            return []
        face_ids, image, visibility = [face.id for face in faces], frame.image, self._model.visibility_model
        batch = [self._extract_features(face, image) for face in faces]
        outputs = self._estimator.predict_outputs(face_ids, batch)
        for index, box in enumerate(boxes):
            if min(box.left, box.top, image.width - box.left - box.width, image.height - box.top - box.height) < 0:
                landmarks = faces[index].fit.get_landmark_function()()
                visibility.hide_regions(outputs[index], find_outside_regions(landmarks, image.width, image.height))
        visibility.mask_outputs(outputs, poses, [box.width for box in boxes])
        if self._calibration:
            self._calibration.add_frame(face_ids, batch, outputs)
        return self._estimator.filter_outputs(frame.time, face_ids, outputs, batch, is_photo=frame.is_photo)

    def _extract_features(self, face: Face, image: Image) -> Features:
        return self._model.face_model.extract_features(face.fit, image)


def measure_baseline(bundle: Bundle, frames: Iterable[Frame]) -> Baseline | None:
    """The baseline of the largest face in frames of a neutral expression. None if no face can be measured."""
    measurer, face_frame_count = FaceMeasurer(bundle, AnalysisSettings(shoulders=False)), 0
    total_sizes: dict[int, float] = {}
    measurer.start_calibration(math.inf)
    for frame in frames:
        faces = measurer.measure_faces(frame).faces
        total_sizes |= {face.face: total_sizes.get(face.face, 0.0) + face.size for face in faces}
        if (face_frame_count := face_frame_count + bool(faces)) >= MAX_FRAME_COUNT:
            break
    baselines = measurer.finish_calibration()
    return baselines[max(baselines, key=total_sizes.__getitem__)] if baselines else None
