"""From a face model's outputs to AUs and signals: smoothing, baseline correction and speech, for all faces at once."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.core.speech import SpeechDetector
from mien.measurement.baseline import Baseline, BaselineEstimator, BaselineModel
from mien.measurement.face_model import Features, OutputLayout
from mien.measurement.face_model_factory import create_face_model
from mien.measurement.neutral_shape import NeutralShapeModel
from mien.measurement.output_converter import OutputConverter
from mien.measurement.visibility import VisibilityModel

_BASELINE_INTERVAL = 0.19
"""Seconds between updates of a face's baseline."""
_SIGNAL_TIME_CONSTANTS = {"gaze": 0.03, "eyes": 0.01, "mouth": 0.01, "AU43": 0.01}
"""Seconds, by the first word of a signal's name. Other sides follow their AU."""
_DEFAULT_TIME_CONSTANT = 0.08
_ABSENT_LOGIT = -20.0


class ActionUnitEstimate(NamedTuple):
    intensity: Array
    """Shape (au_count,), as is `probability`."""
    probability: Array
    speaking: bool | None
    signals: Array
    """Shape (signal_count,)."""


class ActionUnitModel:
    """The bundle's face model and per-output parameters, shared by all faces."""

    def __init__(self, bundle: Bundle) -> None:
        manifest, units = bundle.manifest, bundle.manifest.action_units
        self.aus, self.layout = manifest.aus, OutputLayout(manifest)
        self.face_model = create_face_model(bundle)
        self.baseline_model, self.visibility_model = BaselineModel(manifest), VisibilityModel(manifest)
        self.converter = OutputConverter(manifest)
        self.neutral_shape_model = None
        if self.face_model.requires_neutral_shape:
            self.neutral_shape_model = bundle.get_table("neutral.msgpack", NeutralShapeModel)
        smoothing = {au.name: au.smoothing for au in units}
        by_prefix = smoothing | _SIGNAL_TIME_CONSTANTS
        signal_constants = [by_prefix.get(name.partition("_")[0], _DEFAULT_TIME_CONSTANT) for name in manifest.signals]
        self.decay_rates = -1 / np.array([*smoothing.values(), *smoothing.values(), *signal_constants], float)
        self.min_durations = {index: au.lasting for index, au in enumerate(units) if au.lasting}
        self.speech_offsets = np.zeros(len(self.layout.sources))
        self.speech_offsets[self.layout.logits] = [au.speech_allowance * au.slope for au in units]


class _FaceState:
    def __init__(self, model: ActionUnitModel, baseline_estimator: BaselineEstimator) -> None:
        self.baseline_estimator, self.baseline_time = baseline_estimator, math.nan
        self.speech_detector = SpeechDetector(model.aus)
        self.absence_times = dict.fromkeys(model.min_durations, math.nan)
        """For each AU with a minimum duration, when it was last absent."""


class ActionUnitEstimator:
    """The filter state of one stream. Times are in seconds. A `baseline` applies to every face."""

    def __init__(self, model: ActionUnitModel, baseline: Baseline | None = None) -> None:
        self._model, self._baseline = model, baseline
        self._states: dict[int, _FaceState] = {}
        self._previous_ids: Sequence[int] = ()
        self._previous_time = 0.0
        self._smoothed: Array = np.empty((0, len(model.layout.sources)))

    def predict_outputs(self, face_ids: Sequence[int], batch: Sequence[Features]) -> Array:
        """Run the face model. Returns shape (face_count, column_count), for `VisibilityModel` and `filter_outputs`."""
        if self._model.face_model.requires_neutral_shape:
            states = map(self._get_state, face_ids, (features["shape"] for features in batch))
            shapes = [state.baseline_estimator.shape for state in states]
            batch = [features | {"neutral": np.asarray(shape)} for features, shape in zip(batch, shapes, strict=True)]
        return self._model.face_model.predict_outputs(batch)

    def filter_outputs(
        self,
        time: float,
        face_ids: Sequence[int],
        outputs: Array,
        batch: Sequence[Features] | None = None,
        *,
        is_photo: bool = False,
    ) -> list[ActionUnitEstimate]:
        """Call for every frame. `batch` is needed only to learn the neutral shape of the geometric rules."""
        model, layout = self._model, self._model.layout
        smoothed = self._smooth_outputs(time, face_ids, outputs)
        corrected, speaking = np.empty_like(smoothed), []
        for index, face_id in enumerate(face_ids):
            state, row = self._get_state(face_id, None), corrected[index]
            if (elapsed := time - state.baseline_time) >= _BASELINE_INTERVAL:
                shape = batch[index].get("shape") if batch else None
                state.baseline_estimator.update_baseline(min(elapsed, 1.0), smoothed[index], shape)
            if not elapsed < _BASELINE_INTERVAL:
                state.baseline_time = time
            np.subtract(smoothed[index], state.baseline_estimator.offsets, row)
            speaking.append(state.speech_detector.detect_speech(time, outputs[index]))
            if speaking[-1]:
                row -= model.speech_offsets
            for au_index, min_duration in model.min_durations.items():
                logit = row.item(layout.logits.start + au_index)
                if not logit > 0 or math.isnan(state.absence_times[au_index]):
                    state.absence_times[au_index] = time
                if not is_photo and not math.isnan(logit) and time - state.absence_times[au_index] < min_duration:
                    row[au_index] *= 0
                    row[layout.logits.start + au_index] = _ABSENT_LOGIT
        values = model.converter.convert_outputs(corrected)
        return [
            ActionUnitEstimate(values[i, layout.intensity], values[i, layout.logits], flag, values[i, layout.signals])
            for i, flag in enumerate(speaking)
        ]

    def skip_frame(self) -> None:
        """Call in place of `filter_outputs` for a frame without faces."""
        self._previous_ids = ()

    def set_baseline(self, face_id: int, baseline: Baseline) -> None:
        estimator = self._get_state(face_id, None).baseline_estimator
        self._states[face_id].baseline_estimator = BaselineEstimator(
            self._model.baseline_model, estimator.shape, baseline
        )

    def retain_faces(self, face_ids: Collection[int | None]) -> None:
        """Drop the baselines of all other faces."""
        self._states = {face_id: state for face_id, state in self._states.items() if face_id in face_ids}

    def _get_state(self, face_id: int, shape: Array | None) -> _FaceState:
        if face_id not in self._states:
            shape_model = self._model.neutral_shape_model
            first_shape = shape_model.estimate_neutral_shape(shape) if shape_model and shape is not None else None
            estimator = BaselineEstimator(self._model.baseline_model, first_shape, self._baseline)
            self._states[face_id] = _FaceState(self._model, estimator)
        return self._states[face_id]

    def _smooth_outputs(self, time: float, face_ids: Sequence[int], outputs: Array) -> Array:
        previous = self._smoothed
        if face_ids != self._previous_ids:  # a face that enters or returns starts from its current outputs
            previous = np.full(outputs.shape, np.nan)
            for index, face_id in enumerate(face_ids):
                if face_id in self._previous_ids:
                    previous[index] = self._smoothed[self._previous_ids.index(face_id)]
                else:
                    state = self._get_state(face_id, None)
                    state.absence_times = dict.fromkeys(state.absence_times, math.nan)
        smoothed = outputs + (previous - outputs) * np.exp((time - self._previous_time) * self._model.decay_rates)
        np.copyto(smoothed, outputs, where=np.isnan(smoothed))
        self._smoothed, self._previous_ids, self._previous_time = smoothed, face_ids, time
        return np.asarray(smoothed)
