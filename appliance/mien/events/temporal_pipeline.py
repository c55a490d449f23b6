"""The temporal stages: gestures, emotions, mental states, zones, expressions and events."""

import dataclasses
import math

import numpy as np

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.event_settings import DEFAULT_EVENT_SETTINGS, EventSettings
from mien.core.face_state import FaceStateStore
from mien.core.labels import Label
from mien.core.measurements import FaceMeasurement, FrameMeasurements
from mien.core.results import Event, FaceResult, FrameResult
from mien.core.signals import LATERAL_SIGNALS, is_emotion_signal
from mien.events.detection import EventDetector
from mien.events.rules import ATTENTION, PRESENCE, EventRules
from mien.events.temporal_state import FaceTemporalState, TemporalModels
from mien.events.zones import compute_zone_memberships

_MAX_ABSENT_FACE_COUNT = 64
"""The number of expired faces whose cooldowns are kept in case their id returns."""


class TemporalPipeline:
    """The state of one stream. `is_recording` enables `Event.untracked`, whose length is unbounded.

    Raises MienError if `event_settings` do not fit `bundle`.
    """

    def __init__(
        self,
        bundle: Bundle,
        settings: AnalysisSettings,
        event_settings: EventSettings = DEFAULT_EVENT_SETTINGS,
        *,
        is_recording: bool = False,
    ) -> None:
        manifest = bundle.manifest
        self._bundle, self._settings = bundle, settings
        self._models = bundle.get_shared(TemporalModels)
        self._states = FaceStateStore[FaceTemporalState]()
        self._absent_end_times: dict[int, dict[Label, float]] = {}
        self._time = 0.0
        self._is_recording = is_recording
        self.update_event_settings(event_settings)
        # A disabled stage is unknown, also to the later stages. Adding NaN masks a value.
        self._unknown_gestures = np.full(len(manifest.gestures), np.nan)
        self._dbn_offsets = np.array(
            [0 if getattr(settings, f"{label.kind}s") else np.nan for label in self._models.dbn_labels]
        )
        disabled_signals = [
            (is_emotion_signal(name) and not (settings.emotions and settings.aus))
            or (name in LATERAL_SIGNALS and not settings.aus)
            for name in manifest.signals
        ]
        self._signal_offsets = np.where(disabled_signals, np.nan, 0) if any(disabled_signals) else None

    def process_measurements(self, measurements: FrameMeasurements) -> FrameResult:
        """Frames must arrive in order of time."""
        self._time = time = measurements.time
        faces, is_photo = measurements.faces, measurements.is_photo
        events = self._end_expired_faces(time, time)
        results = []
        if faces:
            if self._signal_offsets is not None:
                faces = [*map(self._mask_disabled_signals, faces)]
            states = [self._states.get(face.face, time, self._create_face_state, face.face, time) for face in faces]
            self._update_posteriors(states, time, faces, is_photo)
            for state, face in zip(states, faces, strict=True):
                result = self._create_result(state, face, measurements)
                events += state.detector.detect_events(time, result, state, is_photo)
                result.active_labels = state.detector.active_labels
                results.append(result)
        if self._is_recording:
            visible_ids = [face.face for face in faces]
            for face_id, state in self._states.states.items():
                state.update_untracked_spans(time, face_id not in visible_ids)
        face_count = max(measurements.face_count, len(faces))
        return FrameResult(measurements.frame, time, results, events, face_count, measurements.frame_size)

    def update_event_settings(self, event_settings: EventSettings) -> list[Event]:
        """Returns the ends of events that are now disabled or removed. On MienError nothing changes."""
        is_default = event_settings == DEFAULT_EVENT_SETTINGS
        self._rules = rules = (
            self._bundle.get_shared(EventRules) if is_default else EventRules(self._bundle, event_settings)
        )
        self._attention_index = rules.labels.get_index(*ATTENTION)
        self._derived_defaults = np.ones(len(rules.labels))[rules.labels.get_slice("attention", "face")]
        """Placeholders for attention, zones and expressions, and the constant probability of `present`."""
        return [
            event for state in self._states.states.values() for event in state.detector.update_rules(rules, self._time)
        ]

    def get_active_events(self) -> dict[int, list[tuple[str, str]]]:
        """For each face that has not expired, the kind and name of its open events, except for `face`."""
        return {face_id: [*state.detector.active_labels] for face_id, state in self._states.states.items()}

    def close(self) -> list[Event]:
        """End all open events at the time of the last frame."""
        return self._end_expired_faces(math.inf, self._time)

    def _end_expired_faces(self, time: float, event_time: float) -> list[Event]:
        events = []
        for state in self._states.expire(time):
            state.update_untracked_spans(event_time, is_missing=False)
            for event in state.detector.end_all_events(event_time):
                has_spans = event.kind == PRESENCE.kind and state.untracked_spans
                events.append(event._replace(untracked=state.untracked_spans) if has_spans else event)
            self._absent_end_times[state.detector.face_id] = state.detector.end_times
            if len(self._absent_end_times) > _MAX_ABSENT_FACE_COUNT:
                del self._absent_end_times[next(iter(self._absent_end_times))]
        return events

    def _create_face_state(self, face_id: int, time: float) -> FaceTemporalState:
        detector = EventDetector(self._rules, face_id, self._absent_end_times.pop(face_id, {}))
        return FaceTemporalState(self._models, detector, time)

    def _mask_disabled_signals(self, face: FaceMeasurement) -> FaceMeasurement:
        return dataclasses.replace(face, signals=face.signals + self._signal_offsets) if len(face.signals) else face

    def _update_posteriors(
        self, states: list[FaceTemporalState], time: float, faces: list[FaceMeasurement], is_photo: bool
    ) -> None:
        gesture_states = [state.gesture_state for state in states]
        self._models.gesture_recognizer.update_posteriors(gesture_states, time, faces, is_photo)
        if not self._settings.gestures:
            for gesture_state in gesture_states:
                gesture_state.probabilities = self._unknown_gestures
                gesture_state.step_probabilities = [self._unknown_gestures] * len(gesture_state.step_probabilities)
        if self._settings.emotions or self._settings.states:
            gesture_steps = [gesture_state.step_probabilities for gesture_state in gesture_states]
            emotion_states = [state.emotion_state for state in states]
            self._models.emotion_classifier.update_posteriors(emotion_states, gesture_steps, faces, is_photo)

    def _create_result(self, state: FaceTemporalState, face: FaceMeasurement, frame: FrameMeasurements) -> FaceResult:
        rules = self._rules
        dbn_probabilities = state.emotion_state.probabilities
        if not (self._settings.emotions and self._settings.states):
            dbn_probabilities = dbn_probabilities + self._dbn_offsets
        state.record_frame(frame.time, face.intensity, dbn_probabilities)
        parts = face.probability, state.gesture_state.probabilities, dbn_probabilities, self._derived_defaults
        result = FaceResult(face, rules.labels, np.concatenate(parts))
        result.probabilities[self._attention_index] = rules.get_attention(result)
        if zones := rules.settings.zones:
            memberships = compute_zone_memberships(zones.values(), face.box, frame.frame_size)
            result.get_probabilities("zone")[:] = memberships
            result.zone = next((name for name, value in zip(zones, memberships, strict=True) if value == 1), None)
        if rules.expressions:
            result.get_probabilities("expression")[:] = [evaluate(result) for evaluate in rules.expressions]
        return result
