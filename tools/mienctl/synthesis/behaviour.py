"""Simulated ground truth of the face, head and shoulders over a few seconds."""

from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mien.core.arrays import Array

AuPattern = frozenset[str]
"""Names of the AUs that one form of an expression activates."""

EPISODE_SECONDS = 6.0
YAW, PITCH, ROLL, SIZE, SHOULDERS = range(5)
"""Movement axes: yaw, pitch and roll in degrees; size and shoulder height in percent."""
_AMPLITUDE_RANGES = {YAW: (8, 45), PITCH: (5, 28), ROLL: (5, 25), SIZE: (4, 22), SHOULDERS: (2, 16)}
_OSCILLATION_AXES = {"shake": YAW, "nod": PITCH, "shoulder_shake": SHOULDERS}
_NON_EMOTIONAL_AUS = ("AU14", "AU16", "AU17", "AU18", "AU23", "AU24", "AU25", "AU26", "AU28", "AU11", "AU07")
_EYE_CLOSURE_AU = "AU45"
_NEUTRAL_PATTERNS = [
    (("AU01", "AU02"), 2.5, 0.2),  # prosodic brow raise
    (("AU01", "AU02", "AU05"), 2.2, 0.25),  # attentive face
    (("AU12", "AU06"), 1.1, 0.2),
    ((_EYE_CLOSURE_AU,), 5, 0.05),
]
"""Patterns without an emotion: AUs, maximum intensity and probability."""
_SMILE_COOCCURRENCE = {"AU06": 0.7, "AU07": 0.4, "AU10": 0.6, "AU16": 0.4, "AU25": 0.7, "AU26": 0.3}
"""Probability of each AU during a smile. The published patterns omit teeth exposure and upper lip raise."""

EMOTIONS = ["anger", "fear", "joy", "relief", "sadness", "surprise", "disgust"]
STATES = ["agreeing", "concentrating", "disagreeing", "interested", "thinking", "unsure"]
UNPUBLISHED_PATTERNS = {
    "relief": [("AU12", "AU25", "AU45"), ("AU12", "AU18", "AU25", "AU26", "AU45"), ("AU12", "AU45")],
    "agreeing": [(), (), ("AU12",)],
    "concentrating": [("AU04",), ("AU07",), ("AU04", "AU07"), ("AU04", "AU24")],
    "disagreeing": [(), (), ("AU04",), ("AU15", "AU17")],
}
"""Patterns of the labels that the published tables omit."""
_INTENSITY_RANGES = {
    "surprise": (2.4, 4.8),
    "relief": (2.0, 3.2),
    "concentrating": (1.2, 2.2),
    "thinking": (1.0, 3.0),
    "unsure": (1.0, 3.0),
    "interested": (1.3, 2.8),
}
_POSTURES: dict[str, list[tuple[int, int, float]]] = {
    "joy": [(PITCH, 1, 0.2), (ROLL, 0, 0.2)],
    "relief": [(SHOULDERS, -1, 0.5)],
    "sadness": [(PITCH, -1, 0.4)],
    "fear": [(SIZE, -1, 0.3), (SHOULDERS, 1, 0.2)],
    "anger": [(SIZE, 1, 0.25)],
    "disgust": [(SIZE, -1, 0.2)],
    "concentrating": [(SIZE, 1, 0.5)],
    "interested": [(SIZE, 1, 0.6)],
    "thinking": [(ROLL, 0, 0.8), (YAW, 0, 0.6), (PITCH, 1, 0.5)],
    "unsure": [(ROLL, 0, 0.6), (SHOULDERS, 1, 0.55)],
}
"""Per label: axis, direction (0 for either sign) and probability."""
_STATE_GESTURES = {"agreeing": "nod", "disagreeing": "shake"}


@dataclass
class Episode:
    """Ground truth. times: (frames,) seconds; intensities: (frames, AUs), 0 to 5; movements: (frames, 5 axes)."""

    aus: list[str]
    times: Array
    intensities: Array
    movements: Array
    is_speaking: bool
    labels: dict[str, Array] = field(default_factory=dict)


class SequenceGenerator:
    def __init__(self, aus: list[str], patterns: dict[str, list[list[AuPattern]]], rng: np.random.Generator) -> None:
        self._aus, self._rng = aus, rng
        self._patterns = patterns | {name: [[*map(frozenset, forms)]] for name, forms in UNPUBLISHED_PATTERNS.items()}

    def generate_gesture_episode(self) -> Episode:
        """Random AUs and movements on every axis, as training data for the gesture HMMs."""
        rng, episode = self._rng, self._create_neutral_episode()
        for au in rng.choice(len(self._aus), 6):
            episode.intensities[:, au] += rng.uniform(0.5, 4.5) * self._sample_envelope(
                episode, rng.uniform(0.5, 4), rng.exponential(1.2)
            )
        episode.intensities[:, self._aus.index("AU25")] += rng.uniform(0, 4) * self._sample_envelope(
            episode, rng.uniform(0.5, 4), 1.5
        )
        oscillation = rng.choice([*_OSCILLATION_AXES, "", ""])
        if oscillation:
            self._add_oscillation(episode, oscillation, rng.uniform(0.5, 2.5), rng.uniform(0.8, 2.5))
        for axis in _AMPLITUDE_RANGES:
            if rng.random() < (0.15 if oscillation else 0.6) and axis != _OSCILLATION_AXES.get(oscillation):
                self._add_posture(
                    episode, axis, 0, self._sample_envelope(episode, rng.uniform(0.5, 3.5), rng.exponential(0.7))
                )
        return episode

    def generate_emotion_episode(self, label: str | None) -> Episode:
        """An episode of the emotion or state `label`; with None, neutral speech and head movement."""
        rng, episode = self._rng, self._create_neutral_episode()
        start = -1.0 if rng.random() < 0.4 else rng.uniform(0.5, 2)  # clips often begin at the apex
        duration = rng.uniform(3, 6)
        envelope = self._sample_envelope(episode, start, duration)
        for axis in _AMPLITUDE_RANGES:
            if rng.random() < 0.15:
                self._add_posture(
                    episode, axis, 0, self._sample_envelope(episode, rng.uniform(0.5, 4), rng.exponential(1.5))
                )
        episode.labels |= {name: np.zeros(len(envelope)) for name in EMOTIONS + STATES}
        if episode.is_speaking and label not in _STATE_GESTURES and rng.random() < 0.3:  # prosodic nods
            self._add_oscillation(episode, "nod", rng.uniform(0.3, 3), rng.uniform(1, 3))
        for aus, max_intensity, probability in _NEUTRAL_PATTERNS:
            if label is None and rng.random() < probability:
                episode.intensities[:, [*map(self._aus.index, aus)]] += (
                    rng.uniform(0.3, max_intensity) * envelope[:, None]
                )
        if label is None:
            for au in rng.choice(_NON_EMOTIONAL_AUS, rng.integers(3)):
                activation = self._sample_envelope(episode, rng.uniform(-1, 4), rng.exponential(1.5))
                episode.intensities[:, self._aus.index(au)] += rng.uniform(0.5, 3) * activation
            return episode
        self._add_expression(episode, label, envelope)
        for axis, direction, probability in _POSTURES.get(label, []):
            if rng.random() < probability and start > 0:
                self._add_posture(episode, axis, direction, envelope)
        episode.labels[label] = np.where(envelope > 0.8, 1, np.where(envelope < 0.05, 0, np.nan))
        if gesture := _STATE_GESTURES.get(label):
            self._add_oscillation(episode, gesture, max(start, 0.3), duration - 1)
            episode.labels[label] = np.where(episode.labels[gesture] == 1, 1, np.where(envelope < 0.05, 0, np.nan))
        if label in STATES:  # a state does not exclude an emotion with the same AUs
            for emotion in ("joy", *["anger", "sadness"] * (label != "concentrating"), "surprise"):
                episode.labels[emotion][envelope > 0.05] = np.nan
        return episode

    def _add_expression(self, episode: Episode, label: str, envelope: Array) -> None:
        rng = self._rng
        forms = self._patterns[label][rng.integers(len(self._patterns[label]))]
        peak_intensity = rng.uniform(*_INTENSITY_RANGES.get(label, (1.7, 4.5)))
        # Most expressions activate only part of the prototype, and speech masks some lip AUs.
        masked_aus = ("AU17", "AU23", "AU24", "AU25") if episode.is_speaking else ()
        intensities = {
            au: peak_intensity * rng.uniform(0.7, 1.2)
            for au in sorted(forms[rng.integers(len(forms))])
            if (rng.random() < 0.92 or au in ("AU12", _EYE_CLOSURE_AU)) and au not in masked_aus
        }
        if _EYE_CLOSURE_AU in intensities or (label == "sadness" and rng.random() < 0.4):  # sadness lowers the lids
            intensities[_EYE_CLOSURE_AU] = rng.uniform(1 if label == "sadness" else 2, 5)
        if label == "sadness" and "AU04" in intensities and rng.random() < 0.25:  # crying activates AU12
            intensities["AU12"] = rng.uniform(1, 3)
        for au, probability in _SMILE_COOCCURRENCE.items():
            if "AU12" in intensities and rng.random() < probability:
                intensities.setdefault(au, intensities["AU12"] * rng.uniform(0.3, 0.9))
        for au, intensity in intensities.items():
            episode.intensities[:, self._aus.index(au)] += intensity * envelope

    def _create_neutral_episode(self) -> Episode:
        rng = self._rng
        times = np.arange(0, EPISODE_SECONDS, 1 / rng.choice([10, 15, 15, 25]))
        is_speaking = rng.random() < 0.45
        drift = gaussian_filter1d(rng.normal(size=(len(times), 5)), 0.4 / times[1], axis=0) / np.sqrt(times[1])
        movements = drift * [1, 1, 0.7, 0.5, 0.3] * rng.uniform(0.2, 2.5 if is_speaking else 1.2)
        episode = Episode(self._aus, times, np.zeros((len(times), len(self._aus))), movements, is_speaking)
        episode.labels = {name: np.zeros(len(times)) for name in _OSCILLATION_AXES}
        for start in rng.uniform(0, EPISODE_SECONDS, rng.poisson(EPISODE_SECONDS / 3.5)):
            episode.intensities[:, self._aus.index(_EYE_CLOSURE_AU)] += 5 * self._sample_envelope(
                episode, start, rng.uniform(0, 0.15), 0.08
            )
        return episode

    def _sample_envelope(self, episode: Episode, start: float, duration: float, ramp: float | None = None) -> Array:
        ramp = ramp or self._rng.uniform(0.15, 0.7)
        linear = np.interp(episode.times - start, np.cumsum([0, ramp, duration + 1e-6, 1.2 * ramp]), [0, 1, 1, 0])
        return np.asarray((1 - np.cos(np.pi * linear)) / 2)

    def _add_posture(self, episode: Episode, axis: int, direction: int, activation: Array) -> None:
        episode.movements[:, axis] += (
            (direction or self._rng.choice([-1, 1])) * self._rng.uniform(*_AMPLITUDE_RANGES[axis]) * activation
        )

    def _add_oscillation(self, episode: Episode, name: str, start: float, duration: float) -> None:
        """Adds a damped oscillation, labelled positive from the third stroke: one movement and its return is no nod."""
        rng, axis = self._rng, _OSCILLATION_AXES[name]
        frequency = np.exp(rng.uniform(np.log(0.9), np.log(3.6)))
        stroke_count = max(3, round(2 * frequency * duration))
        stroke = np.clip((episode.times - start) * 2 * frequency, 0, stroke_count)
        extremes = (
            rng.uniform(4, 15 if axis != SHOULDERS else 7)
            * np.linspace(1, 0.7, stroke_count + 1)
            * (-1) ** np.arange(stroke_count + 1)
        )
        extremes[[0, -1]] = 0
        eased = np.floor(stroke) + (1 - np.cos(np.pi * (stroke % 1))) / 2
        wave = rng.choice([-1, 1]) * np.interp(eased, np.arange(stroke_count + 1), extremes)
        episode.movements[:, axis] += wave
        if axis != SHOULDERS:
            episode.movements[:, YAW + PITCH - axis] += wave * rng.normal(0, 0.15)
        seconds_after_end = episode.times - start - stroke_count / (2 * frequency)
        is_ambiguous = (stroke > 2.2) & (seconds_after_end < 0.45)
        episode.labels[name] = np.where(
            (stroke > 2.8) & (seconds_after_end < 0.1), 1, np.where(is_ambiguous, np.nan, 0)
        )
