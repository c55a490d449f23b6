"""Training a left-to-right HMM for each gesture, from tracks labelled by frame."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score

from mien.core.arrays import Array
from mien.core.measurements import FaceMeasurement
from mien.gestures.channels import MOVEMENT_CHANNELS
from mien.gestures.hmm import STATE_COUNT, UNKNOWN_SYMBOL, GestureDefinition, GestureTables, SymbolQuantizer
from mien.gestures.recognition import ChannelSampler, GestureRecognizer
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.training.baum_welch import run_baum_welch

STROKE_EDGES = (0.5, 1.5, 2.5)
"""Edges that leave the symbols of a stroke channel as they are."""
_SEGMENT_STEPS = 90
_ITERATION_COUNT = 10
_INITIAL_TRANSITIONS = np.array([[0.9, 0.1, 0, 0], [0.1, 0.7, 0.2, 0], [0.1, 0, 0.7, 0.2], [0.1, 0, 0, 0.9]])
_SKIP_TRANSITIONS = np.array([[-0.02, 0, 0.01, 0.01], [0, -0.05, 0, 0.05], [0, 0, 0, 0], [0, 0, 0, 0]])
"""A sustained gesture may skip onset states, so the labels alone determine its latency."""
_MONOTONIC_EMISSIONS = np.array([[85, 5, 2, 1], [9, 55, 8, 2], [4, 20, 55, 10], [2, 20, 35, 87]]) / 100
_ALTERNATING_EMISSIONS = np.array([[97, 1, 1, 1], [1, 97, 1, 49], [1, 1, 97, 49], [1, 1, 1, 1]]) / 100


def sample_track_channels(track: LabelledTrack, aus: list[str]) -> tuple[Array, Array]:
    """Channel values (steps, channels) at each HMM step, and each step's frame index (steps,)."""
    sampler = ChannelSampler(aus)
    channels, step_counts = zip(
        *(
            sampler.sample_channels(time, measurement, track.is_still_image)
            for time, measurement in track.iterate_measurements()
        ),
        strict=True,
    )
    return np.repeat(channels, step_counts, axis=0), np.repeat(np.arange(len(step_counts)), step_counts)


def recognize_track_gestures(
    track: LabelledTrack, recognizer: GestureRecognizer
) -> Iterator[tuple[int, FaceMeasurement, Array]]:
    """For each HMM step: its frame's index and measurement, and the gesture probabilities (gesture_count,)."""
    state = recognizer.create_state()
    for frame_index, (time, measurement) in enumerate(track.iterate_measurements()):
        recognizer.update_posteriors([state], time, [measurement], track.is_still_image)
        for probabilities in state.step_probabilities:
            yield frame_index, measurement, probabilities


def fit_gestures(
    tracks: list[LabelledTrack], names: list[str], definitions: dict[str, GestureDefinition], aus: list[str]
) -> GestureTables:
    """Fits one HMM per name. A gesture missing from `definitions` uses the channel with the highest AUC."""
    sampled = [sample_track_channels(track, aus) for track in tracks]
    labels = [track.get_labels(names, frames) for track, (_, frames) in zip(tracks, sampled, strict=True)]
    channels, frame_labels = np.concatenate([values for values, _ in sampled]), np.concatenate(labels)
    selected_definitions = [
        definitions.get(name) or _select_definition(channels, frame_labels[:, i], [*MOVEMENT_CHANNELS, *aus])
        for i, name in enumerate(names)
    ]
    return fit_gesture_models([values for values, _ in sampled], labels, selected_definitions, aus)


def fit_gesture_models(
    channels: list[Array], labels: list[Array], definitions: list[GestureDefinition], aus: list[str]
) -> GestureTables:
    """Each sequence has `channels` (steps, channels) and `labels` (steps, gestures) of 1, 0 or NaN."""
    quantizer = SymbolQuantizer(definitions, aus)
    symbols = _split_segments(
        [quantizer.quantize_inputs(quantizer.compute_inputs(x)) for x in channels], UNKNOWN_SYMBOL
    )
    label = _split_segments(labels, np.nan)[..., None]
    allowed = np.isnan(label) | ((np.arange(STATE_COUNT) == STATE_COUNT - 1) == (label == 1))
    is_repetitive = np.array([definition.edges == STROKE_EDGES for definition in definitions])[:, None, None]
    transitions = np.where(is_repetitive, _INITIAL_TRANSITIONS, _INITIAL_TRANSITIONS + _SKIP_TRANSITIONS)
    emissions = np.where(is_repetitive, _ALTERNATING_EMISSIONS, _MONOTONIC_EMISSIONS)
    transitions, emissions, _ = run_baum_welch(symbols, allowed, transitions, emissions, _ITERATION_COUNT, 0.1)
    return GestureTables(definitions, transitions, emissions)


def _split_segments(sequences: list[Array], padding: float) -> Array:
    """The sequences split and padded to one length, shape (steps, segments, models)."""
    padded = [np.pad(x, ((0, -len(x) % _SEGMENT_STEPS), (0, 0)), constant_values=padding) for x in sequences]
    return np.concatenate(padded).reshape(-1, _SEGMENT_STEPS, padded[0].shape[1]).transpose(1, 0, 2)


def _select_definition(channels: Array, label: Array, names: list[str]) -> GestureDefinition:
    def compute_auc(i: int) -> float:
        known = np.isfinite(label + channels[:, i])
        return float(roc_auc_score(label[known], channels[known, i])) if len(set(label[known])) == 2 else 0.0

    best = max(range(len(names)), key=compute_auc)
    if names[best].endswith("_stroke"):
        return GestureDefinition([[names[best]]], STROKE_EDGES)
    negative_median, positive_median = (float(np.nanmedian(channels[label == value, best])) for value in (0, 1))
    low, middle, high = (
        negative_median + fraction * max(positive_median - negative_median, 1e-3) for fraction in (0.25, 0.45, 0.65)
    )
    return GestureDefinition([[names[best]]], (low, middle, high))
