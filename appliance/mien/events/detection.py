"""Start and end events with hysteresis, so that a held expression gives one of each."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mien.core.arrays import Array
from mien.core.labels import Label
from mien.core.results import Event, FaceResult
from mien.events.rules import PRESENCE, EventRules

_TIME_TOLERANCE = 1e-4
_SPEECH_DETECTION_DELAY, _SPEECH_PAUSE = 0.7, 0.3
"""Seconds after a face appears, and after its speech, in which the longer `speech_min_duration` applies."""


class EventContext(Protocol):
    """Provides the details of a start that depend on the face's history."""

    def estimate_onset(self, label: Label) -> float: ...

    def explain_label(self, label: Label) -> list[str] | None: ...


@dataclass(slots=True)
class _Crossing:
    """A probability that has crossed its threshold, and has not yet started or ended an event."""

    onset: float
    progress: float = 0.0
    """The fraction of the required duration that has passed."""


class EventDetector:
    """Per-face state. `end_times` holds the time of each label's last end, and may outlive the detector."""

    def __init__(self, rules: EventRules, face_id: int, end_times: dict[Label, float]) -> None:
        self.face_id, self.end_times = face_id, end_times
        self._start_events: dict[Label, Event] = {}
        self._crossings: dict[int, _Crossing] = {}
        self._au_indices = {name: index for index, name in enumerate(rules.labels.get_names("au"))}
        self._peak_intensities = np.zeros(len(self._au_indices))
        self._rules, self._previous_time = rules, 0.0
        self._speech_end_time = math.nan
        self._update_active_labels()

    def detect_events(self, time: float, face: FaceResult, context: EventContext, is_photo: bool) -> list[Event]:
        """The events of the frame at `time` seconds. An unknown probability ends an event, and never starts one."""
        self._face, elapsed, self._previous_time = face, time - self._previous_time, time
        np.fmax(self._peak_intensities, face.measurement.intensity, out=self._peak_intensities)
        previous_crossings, self._crossings = self._crossings, {}
        if face.measurement.speaking or math.isnan(self._speech_end_time):
            self._speech_end_time = time + (_SPEECH_PAUSE if face.measurement.speaking else _SPEECH_DETECTION_DELAY)
        may_be_speaking = time < self._speech_end_time
        events: list[Event] = []
        for index in ((face.probabilities > self._thresholds) != self._active_mask).nonzero()[0].tolist():
            label, rule = self._rules.labels[index], self._rules.label_rules[index]
            is_open = label in self._start_events
            # Progress accumulates at the current rate, so a pause in speech does not start an event at once.
            duration = rule.release_duration if is_open else rule.get_min_duration(may_be_speaking)
            if crossing := previous_crossings.get(index):
                crossing.progress += elapsed / duration if duration else 0
            else:
                crossing = _Crossing(time if is_open else context.estimate_onset(label))
            is_due = is_photo or (1 - crossing.progress) * duration <= _TIME_TOLERANCE
            if is_due and is_open:
                events.append(self._end_event(label, time))
            elif is_due and time + _TIME_TOLERANCE >= self.end_times.get(label, -math.inf) + rule.cooldown:
                start_event = self._start_event(label, time, crossing.onset, context)
                events.insert(0 if label == PRESENCE else len(events), start_event)
            else:
                self._crossings[index] = crossing
        if events:
            self._update_active_labels()
        return events

    def update_rules(self, rules: EventRules, time: float) -> list[Event]:
        """Switch to `rules`, and end the events of labels that they remove or disable."""
        enabled_labels = {label for label, rule in zip(rules.labels, rules.label_rules, strict=True) if rule.enabled}
        events = [self._end_event(label, time) for label in self._get_open_labels() if label not in enabled_labels]
        self._rules, self._crossings = rules, {}
        self._update_active_labels()
        return events

    def end_all_events(self, time: float) -> list[Event]:
        return [self._end_event(label, time) for label in self._get_open_labels()]

    def _get_open_labels(self) -> list[Label]:
        return sorted(self._start_events, key=lambda label: self._rules.labels.get_index(*label))

    def _update_active_labels(self) -> None:
        rules, open_labels = self._rules, self._get_open_labels()
        self._active_mask: Array = np.zeros(len(rules.labels), bool)
        self._active_mask[[rules.labels.get_index(*label) for label in open_labels]] = True
        self._thresholds = np.where(self._active_mask, rules.end_thresholds, rules.start_thresholds)
        self.active_labels = tuple(label for label in open_labels if label != PRESENCE)

    def _start_event(self, label: Label, time: float, onset: float, context: EventContext) -> Event:
        if label.kind == "au":
            au_index = self._au_indices[label.name]
            self._peak_intensities[au_index] = self._face.measurement.intensity[au_index]
        # Events of one label never overlap.
        onset = min(max(round(onset, 3), self.end_times.get(label, 0.0)), time)
        probability, intensity = self._get_probability(label), self._get_peak_intensity(label)
        event = Event(
            time, self.face_id, *label, "start", probability, intensity, None, context.explain_label(label), onset
        )
        self._start_events[label] = event
        return event

    def _end_event(self, label: Label, time: float) -> Event:
        start_event = self._start_events.pop(label)
        self.end_times[label] = time
        return start_event._replace(
            t=time,
            phase="end",
            probability=0.0 if label == PRESENCE else self._get_probability(label),
            intensity=self._get_peak_intensity(label),
            duration=round(time - start_event.onset, 6),
        )

    def _get_probability(self, label: Label) -> float:
        """The payload's probability is a required number, so an end caused by an unknown value has 0."""
        probability = self._face.probabilities.item(self._face.labels.get_index(*label))
        return 0.0 if math.isnan(probability) else round(float(probability), 3)

    def _get_peak_intensity(self, label: Label) -> float | None:
        peak = self._peak_intensities.item(self._au_indices[label.name]) if label.kind == "au" else math.nan
        return None if math.isnan(peak) else peak
