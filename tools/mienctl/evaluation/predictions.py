"""The predictions for one session from one source: a bundle, or a second coder."""

from typing import NamedTuple

import numpy as np

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.core.labels import Label
from mienctl.study.replay import classify_session, compute_dbn_means, replay_action_units, replay_temporal_models
from mienctl.study.sessions import Session, has_temporal_labels


class Prediction(NamedTuple):
    probability: dict[Label, Array]
    intensity: dict[Label, Array]
    """Both of shape (tracked frames,), for the labels that the session codes."""
    clip_label: str | None
    clip_probability: dict[str, float]
    """The time-weighted mean probability of each emotion and state."""
    signal_samples: Array
    """Shape (samples, signals): every fifteenth tracked frame."""


def predict_session(session: Session, bundle: Bundle, base: Bundle) -> Prediction:
    """`base` is the bundle that tracked the session."""
    au_series = replay_action_units(session, bundle, base)
    values, clip_label, clip_probability = au_series.probability, None, {}
    if has_temporal_labels([session]):
        temporal_values = replay_temporal_models(session, au_series, bundle)
        values, clip_label = np.hstack([values, temporal_values]), classify_session(session, temporal_values, bundle)
        means = compute_dbn_means(session, temporal_values, bundle)
        clip_probability = dict(zip(bundle.manifest.dbn_names, means.tolist(), strict=True))

    def select_coded(columns: Array) -> dict[Label, Array]:
        return {
            label: column.astype(np.float32)
            for label, column in zip(bundle.manifest.labels, columns.T, strict=False)
            if label in session.codes.present
        }

    return Prediction(
        select_coded(values),
        select_coded(au_series.intensity),
        clip_label,
        clip_probability,
        au_series.signals[::15].astype(np.float32),
    )


def get_second_coder_prediction(session: Session) -> Prediction:
    present, levels = (
        {label: values[session.frames] for label, values in columns.items()} for columns in session.second_codes
    )
    return Prediction(present, levels, None, {}, np.empty((0, 0)))
