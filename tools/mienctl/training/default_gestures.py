"""The default bundle's gesture HMMs and event defaults. They do not depend on the face model."""

from pathlib import Path

import numpy as np
from scipy.ndimage import minimum_filter1d

from mien.core.arrays import Array
from mien.gestures.channels import MOVEMENT_CHANNELS
from mien.gestures.hmm import STEP_RATE, TOP_SYMBOL, GestureDefinition, GestureTables, SymbolQuantizer
from mienctl.datasets import uci
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.export.face_network import AUS
from mienctl.synthesis.behaviour import SHOULDERS, SIZE, Episode, SequenceGenerator
from mienctl.training.gestures import STROKE_EDGES, fit_gesture_models, sample_track_channels


def _define_sustained_gesture(
    threshold: float, *groups: str, min_duration: float = 0.0, speech_min_duration: float = 0.0
) -> GestureDefinition:
    """Active when every group reaches `threshold`. A group is one channel, or alternatives joined by |."""
    edges = 0.45 * threshold, 0.75 * threshold, threshold
    channels = [group.split("|") for group in groups]
    return GestureDefinition(channels, edges, min_duration, speech_min_duration, release_level=0.65 * threshold)


def _define_mouth_gesture(threshold: float, *groups: str) -> GestureDefinition:
    """Speech also forms this shape, and is detected only after its first syllables."""
    return _define_sustained_gesture(threshold, *groups, min_duration=0.35, speech_min_duration=2.0)


def _define_repetitive_gesture(channel: str, speech_min_duration: float = 0.0) -> GestureDefinition:
    return GestureDefinition([[channel]], STROKE_EDGES, speech_min_duration=speech_min_duration)


GESTURE_DEFINITIONS = {
    "nod": _define_repetitive_gesture("pitch_stroke", speech_min_duration=0.8),
    "shake": _define_repetitive_gesture("yaw_stroke", speech_min_duration=0.3),
    "tilt_left": _define_sustained_gesture(9, "anticlockwise"),
    "tilt_right": _define_sustained_gesture(9, "clockwise"),
    "turn_left": _define_sustained_gesture(16, "left"),
    "turn_right": _define_sustained_gesture(16, "right"),
    "head_up": _define_sustained_gesture(10, "up", speech_min_duration=0.6),
    "head_down": _define_sustained_gesture(10, "down", speech_min_duration=0.6),
    "head_forward": _define_sustained_gesture(8, "nearer"),
    "head_back": _define_sustained_gesture(8, "farther"),
    "smile": _define_sustained_gesture(1.4, "AU12", speech_min_duration=0.5),
    "pucker": _define_mouth_gesture(1.6, "AU18"),
    "mouth_open": _define_mouth_gesture(1.5, "AU25", "AU26"),
    "jaw_drop": _define_mouth_gesture(2.6, "AU26"),
    "lips_part": _define_sustained_gesture(1.5, "AU25", min_duration=0.7, speech_min_duration=6.0),
    "teeth": _define_mouth_gesture(1.6, "AU25", "AU10|AU12|AU16|AU20"),
    "upper_lip_raise": _define_mouth_gesture(1.7, "AU10"),
    "lip_press": _define_mouth_gesture(1.5, "AU23|AU24"),
    "lip_stretch": _define_mouth_gesture(1.5, "AU20"),
    "chin_raise": _define_mouth_gesture(1.5, "AU17"),
    "lip_corner_depress": _define_mouth_gesture(1.5, "AU15"),
    "brow_raise": _define_sustained_gesture(1.6, "AU01", "AU02", speech_min_duration=0.8),
    "frown": _define_sustained_gesture(1.5, "AU04", min_duration=0.15, speech_min_duration=0.6),
    "nose_wrinkle": _define_sustained_gesture(1.4, "AU09"),
    "eyes_wide": _define_sustained_gesture(2.0, "AU05", min_duration=0.15, speech_min_duration=0.8),
    "eyes_closed": _define_sustained_gesture(2.0, "AU45", min_duration=0.15),
    "shoulder_up": _define_sustained_gesture(5, "shoulders_up"),
    "shoulder_down": _define_sustained_gesture(5, "shoulders_down"),
    "shoulder_shake": _define_repetitive_gesture("shoulder_stroke"),
    "wink": _define_sustained_gesture(2.0, "eyelid_asymmetry"),
    "yawn": _define_sustained_gesture(1.0, "gape_duration"),
}
_LABEL_DURATIONS = {"eyes_closed": 0.5, "smile": 0.0, "wink": 0.13}
_DEFAULT_LABEL_DURATION = 0.2
"""Seconds for which the true action must last to be labelled as the gesture."""
_EPISODE_COUNT = 900
_HEAD_NOISE = np.array([0.4, 0.5, 0.2, 0.4])
"""Standard deviations of yaw, pitch and roll in degrees, and of the size in percent."""
_SHOULDER_NOISE, _INTENSITY_NOISE = 0.5, 0.1
_EYELID_CHANNEL_INDEX = MOVEMENT_CHANNELS.index("eyelid_asymmetry")


def fit_gesture_tables(data_directory: Path, rng: np.random.Generator) -> GestureTables:
    """Fit on simulated episodes, with the UCI signers' tracks as real negatives for nods and shakes."""
    generator, names, definitions = (
        SequenceGenerator(AUS, {}, rng),
        [*GESTURE_DEFINITIONS],
        [*GESTURE_DEFINITIONS.values()],
    )
    quantizer = SymbolQuantizer(definitions, AUS)
    channels, labels = [], []
    for _ in range(_EPISODE_COUNT):
        episode = generator.generate_gesture_episode()
        _add_gape(episode, rng)
        true_track = _create_track(episode, 0, rng)
        true_channels, frame_indices = sample_track_channels(true_track, AUS)
        noisy_channels, _ = sample_track_channels(_create_track(episode, rng.uniform(0.3, 1.5), rng), AUS)
        true_channels[:, _EYELID_CHANNEL_INDEX] = asymmetry = _simulate_wink(len(frame_indices), rng)
        noisy_channels[:, _EYELID_CHANNEL_INDEX] = asymmetry + np.abs(rng.normal(0, 0.3, len(asymmetry)))
        is_active = quantizer.quantize_inputs(quantizer.compute_inputs(true_channels)) == TOP_SYMBOL
        episode_labels = true_track.get_labels(names, frame_indices)
        for index, name in enumerate(names):
            if name not in episode.labels:
                episode_labels[:, index] = _label_sustained_steps(is_active[:, index], name)
        channels.append(noisy_channels)
        labels.append(episode_labels)
    for signer in uci.SIGNERS:
        for track in uci.read_signer_tracks(data_directory, signer, len(AUS)):
            track_channels, frame_indices = sample_track_channels(track, AUS)
            channels.append(track_channels)
            # UCI labels span whole sentences, first strokes included, so only the negatives are used.
            labels.append(np.where(track.get_labels(names, frame_indices) == 0, 0, np.nan))
    return fit_gesture_models(channels, labels, definitions, AUS)


def _add_gape(episode: Episode, rng: np.random.Generator) -> None:
    if rng.random() < 0.2:
        times = rng.uniform(0.5, 2) + np.cumsum([0, 0.5, rng.uniform(0.2, 3), 0.5])
        episode.intensities[:, AUS.index("AU26")] += np.interp(episode.times, times, [0, 4, 4, 0])


def _simulate_wink(step_count: int, rng: np.random.Generator) -> Array:
    """The eyelid asymmetry at each HMM step. Short pulses stand for blinks whose eyes are out of phase."""
    times = rng.uniform(0.5, 4) + np.cumsum([0, 0.05, rng.exponential(0.3), 0.08])
    return np.asarray(np.interp(np.arange(step_count) / STEP_RATE, times, [0, 1, 1, 0]) * rng.uniform(0, 5))


def _create_track(episode: Episode, noise_gain: float, rng: np.random.Generator) -> LabelledTrack:
    def add_noise(values: Array, deviation: float | Array) -> Array:
        return np.asarray(values + noise_gain * deviation * rng.normal(size=values.shape))

    head = add_noise(episode.movements[:, : SIZE + 1], _HEAD_NOISE)
    head[:, SIZE] = 100 * np.exp(head[:, SIZE] / 100)
    intensity = add_noise(episode.intensities, _INTENSITY_NOISE).clip(0, 5)
    shoulders = add_noise(episode.movements[:, [SHOULDERS] * 2], _SHOULDER_NOISE)
    return LabelledTrack(episode.times, head, intensity, np.zeros(len(head), bool), shoulders, episode.labels)


def _label_sustained_steps(is_active: Array, name: str) -> Array:
    step_count = max(round(_LABEL_DURATIONS.get(name, _DEFAULT_LABEL_DURATION) * STEP_RATE), 1)
    return np.asarray(
        minimum_filter1d(is_active.astype(float), step_count, mode="constant", origin=(step_count - 1) // 2)
    )
