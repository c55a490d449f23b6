"""Simulated behaviour passed through the measured error model of the AU estimator."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mien.core.arrays import Array
from mien.core.measurements import PRESENCE_INTENSITY
from mien.measurement.action_units import ActionUnitEstimator, ActionUnitModel
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.export.face_network import AUS
from mienctl.synthesis.behaviour import SHOULDERS, SIZE, Episode

_REAL_GAIN = (0.6, 1.4)
_REAL_BIAS = 2.0
"""The resting intensities are measured on training people, and are larger on others."""
_MOUTH_MASK = np.array([10 <= int(au[2:]) <= 28 for au in AUS])
_TEETH_EXPOSURE_AUS = ("AU10", "AU16")
_HEAD_NOISE = np.array([0.4, 0.5, 0.2, 0.4])
_SPEECH_FPS = 25


class NoiseModel(NamedTuple):
    biases: Array
    """(clips, AUs): resting intensities, which model a person's constant error."""
    speech_estimates: Array
    """(frames, AUs): estimates during real speech, minus each speaker's resting intensities."""

    @classmethod
    def estimate(cls, clips: list[Array]) -> "NoiseModel":
        """Each of `clips` has the intensities (frames, AUs) of one person's neutral speech."""
        clips = [np.nan_to_num(clip) for clip in clips]
        biases = [np.where(_MOUTH_MASK, np.quantile(clip, 0.1, axis=0), np.median(clip, axis=0)) for clip in clips]
        # Each clip begins and ends in silence.
        dynamics = [clip[len(clip) // 5 : -len(clip) // 5] - bias for clip, bias in zip(clips, biases, strict=True)]
        return cls(np.array(biases), np.concatenate(dynamics))


def get_au_columns(aus: list[str]) -> list[int]:
    """The index in AUS that drives each of a bundle's AUs."""
    return [AUS.index("AU45" if au == "AU43" else au) for au in aus]


def build_true_track(episode: Episode, au_columns: list[int]) -> LabelledTrack:
    """The noise-free track. au_columns gives the column of episode.intensities for each of the bundle's AUs."""
    head = np.column_stack([episode.movements[:, :SIZE], 100 * np.exp(episode.movements[:, SIZE] / 100)])
    speaking = np.full(len(head), episode.is_speaking)
    return LabelledTrack(
        episode.times,
        head,
        episode.intensities[:, au_columns].clip(0, 5),
        speaking,
        episode.movements[:, [SHOULDERS] * 2],
        episode.labels,
    )


def simulate_measurements(
    episode: Episode,
    au_columns: list[int],
    model: ActionUnitModel,
    noise: NoiseModel,
    rng: np.random.Generator,
    gains: tuple[float, float] = _REAL_GAIN,
) -> LabelledTrack:
    truth, frame_count = build_true_track(episode, au_columns), len(episode.times)
    gain = rng.uniform(*gains) * rng.uniform(0.85, 1.15, len(episode.aus))
    estimates = episode.intensities.clip(0, 5) * gain + _REAL_BIAS * rng.choice(noise.biases)
    frames = rng.integers(len(noise.speech_estimates)) + (episode.times * _SPEECH_FPS * rng.uniform(0.8, 1.2)).astype(
        int
    )
    speech_noise = noise.speech_estimates[frames % len(noise.speech_estimates)]
    if episode.is_speaking:
        estimates += speech_noise * rng.uniform(0.8, 1.8)
        # More expressive speakers than GRID's expose their teeth.
        opening = estimates[:, [episode.aus.index("AU25")]].clip(0)
        estimates += opening * np.isin(episode.aus, _TEETH_EXPOSURE_AUS) * rng.uniform(0, 0.5, len(episode.aus))
    else:
        frame_noise = np.median(np.abs(np.diff(noise.speech_estimates, axis=0)), axis=0).clip(0, 0.08)
        estimates += gaussian_filter1d(rng.normal(size=speech_noise.shape), 1, axis=0) * frame_noise * rng.uniform(1, 4)
    outputs = np.full((frame_count, 1, len(model.layout.sources)), np.nan)
    outputs[:, 0, model.layout.intensity] = estimates[:, au_columns]
    # The logit is used only to distinguish a long closure from a blink.
    outputs[:, 0, model.layout.logits] = estimates[:, au_columns] - PRESENCE_INTENSITY
    estimator = ActionUnitEstimator(model)
    filtered = [estimator.filter_outputs(time, [0], outputs[i])[0] for i, time in enumerate(episode.times.tolist())]
    intensity, _, speaking, _ = map(np.array, zip(*filtered, strict=True))
    shoulders = (
        truth.shoulders + rng.normal(0, 0.5, (frame_count, 2))
        if rng.random() < 0.7
        else np.full((frame_count, 2), np.nan)
    )
    head = truth.head + rng.normal(size=(frame_count, 4)) * _HEAD_NOISE * rng.uniform(0.3, 1.5)
    return LabelledTrack(episode.times, head, intensity, speaking.astype(bool), shoulders, episode.labels)
