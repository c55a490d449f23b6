"""The state of one face in all temporal stages, and the recent history from which onsets are estimated."""

from collections import deque

import numpy as np

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.core.labels import Label
from mien.emotions.classifier import EmotionClassifier
from mien.emotions.dbn import EmotionTables
from mien.events.detection import EventDetector
from mien.events.onset import LOOKBACK, estimate_onset
from mien.gestures.hmm import GestureTables
from mien.gestures.recognition import GestureRecognizer

_MAX_HISTORY_LENGTH = 512


class TemporalModels:
    """The bundle's gesture and emotion models, shared by all faces."""

    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        gesture_tables = bundle.get_table("gestures.msgpack", GestureTables)
        self.gesture_recognizer = GestureRecognizer(gesture_tables, manifest.aus, manifest.signals)
        self.emotion_classifier = EmotionClassifier(bundle.get_table("emotions.msgpack", EmotionTables), manifest)
        self.au_labels = manifest.labels.select_kinds("au")
        self.gesture_labels = manifest.labels.select_kinds("gesture")
        self.dbn_labels = manifest.labels.select_kinds("emotion", "state")


class FaceTemporalState:
    """Implements `EventContext`."""

    def __init__(self, models: TemporalModels, detector: EventDetector, first_time: float) -> None:
        self._models, self.detector, self._first_time = models, detector, first_time
        self.gesture_state = models.gesture_recognizer.create_state()
        self.untracked_spans: list[tuple[float, float]] = []
        self.missing_since: float | None = None
        self.emotion_state = models.emotion_classifier.create_state()
        self._history = deque[tuple[float, Array, Array, Array]](maxlen=_MAX_HISTORY_LENGTH)
        """Time, AU intensities, gesture channels and DBN probabilities of the last LOOKBACK seconds, newest first."""

    def record_frame(self, time: float, intensity: Array, dbn_probabilities: Array) -> None:
        history = self._history
        history.appendleft((time, intensity, self.gesture_state.channels, dbn_probabilities))
        while time - history[-1][0] > LOOKBACK:
            history.pop()

    def update_untracked_spans(self, time: float, is_missing: bool) -> None:
        if is_missing and self.missing_since is None:
            self.missing_since = time
        elif not is_missing and self.missing_since is not None:
            self.untracked_spans.append((self.missing_since, time))
            self.missing_since = None

    def estimate_onset(self, label: Label) -> float:
        """The time in seconds at which the movement began that made `label` cross its threshold in this frame."""
        models, history = self._models, self._history
        if label in models.au_labels:
            index = models.au_labels.get_index(*label)
            return estimate_onset((time, values.item(index)) for time, values, _, _ in history)
        if label in models.gesture_labels:
            index = models.gesture_labels.get_index(*label)
            start_time = models.gesture_recognizer.get_sequence_start_time(self.gesture_state, index)
            if start_time is not None:
                return min(max(start_time, self._first_time), history[0][0])
            times, _, channels, _ = zip(*history, strict=True)
            inputs = models.gesture_recognizer.compute_inputs(np.array(channels))
            return estimate_onset(zip(times, inputs[:, index].tolist(), strict=True))
        if label in models.dbn_labels:
            index = models.dbn_labels.get_index(*label)
            onset = estimate_onset((time, values.item(index)) for time, _, _, values in history)
            # The posterior lags its evidence, so the onset of the strongest evidence is used if it is earlier.
            for name in (self.explain_label(label) or [])[:1]:
                for reason in (Label("au", name), Label("gesture", name)):
                    if reason in models.au_labels or reason in models.gesture_labels:
                        onset = min(onset, self.estimate_onset(reason))
            return onset
        return history[0][0]

    def explain_label(self, label: Label) -> list[str] | None:
        if label not in self._models.dbn_labels:
            return None
        dbn_index = self._models.dbn_labels.get_index(*label)
        return self._models.emotion_classifier.explain_posterior(self.emotion_state, dbn_index)
