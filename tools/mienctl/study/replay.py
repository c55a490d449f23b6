"""A bundle's outputs for a session, computed by the device's own code from cached features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.core.measurements import FrameMeasurements
from mien.emotions.classifier import classify_clip
from mien.emotions.dbn import EmotionTables
from mien.events.temporal_pipeline import TemporalPipeline
from mien.measurement.action_units import ActionUnitEstimator, ActionUnitModel
from mien.measurement.baseline import Baseline
from mien.measurement.calibration import MAX_FRAME_COUNT, Calibration
from mien.measurement.face_model import Features
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.study.extraction import TrackedRecording
from mienctl.study.face_selection import select_face_rows
from mienctl.study.sessions import Session

_BLOCK_ROWS = 500


class ActionUnitSeries(NamedTuple):
    """As `ActionUnitEstimate`, with a first axis for the frames in which the person was tracked."""

    intensity: Array
    probability: Array
    speaking: Array
    signals: Array


def replay_action_units(session: Session, bundle: Bundle, base: Bundle) -> ActionUnitSeries:
    """`base` is the bundle that tracked the session."""
    manifest, recording = bundle.manifest, session.recording
    if (manifest.action_units, manifest.signal_sources) == (base.manifest.action_units, base.manifest.signal_sources):
        return ActionUnitSeries(*map(session.get_column, ActionUnitSeries._fields))
    model, row_count = bundle.get_shared(ActionUnitModel), len(session.row_indices)
    au_shape = row_count, len(manifest.aus)
    series = ActionUnitSeries(
        np.empty(au_shape), np.empty(au_shape), np.empty(row_count, bool), np.empty((row_count, len(manifest.signals)))
    )
    estimator = ActionUnitEstimator(model, _compute_baseline(session.neutral, model) if session.neutral else None)
    previous_frame = -1
    for index, (row, features, outputs) in enumerate(
        _predict_outputs(recording, session.row_indices, model, estimator)
    ):
        if row["frame"] != previous_frame + 1:
            estimator.skip_frame()
        previous_frame, time = row["frame"], recording.times.item(row["frame"])
        (estimate,) = estimator.filter_outputs(time, [int(row["id"])], outputs, [features], is_photo=recording.is_photo)
        for column, value in zip(series, estimate, strict=True):
            column[index] = value
    return series


def build_tracks(
    session: Session, series: ActionUnitSeries, labels: dict[str, Array] | None = None
) -> list[LabelledTrack]:
    """One track for each face id. Each array of `labels` has a value for every frame of the recording."""
    frames, head, shoulders = map(session.get_column, ("frame", "head", "shoulders"))
    return [
        LabelledTrack(
            session.recording.times[frames[indices]],
            head[indices],
            series.intensity[indices],
            series.speaking[indices],
            shoulders[indices],
            {name: values[frames[indices]] for name, values in (labels or {}).items()},
            session.recording.is_photo,
            series.signals[indices],
        )
        for indices in session.split_by_face_id()
    ]


def replay_temporal_models(session: Session, series: ActionUnitSeries, bundle: Bundle) -> Array:
    """Probabilities of the gestures, emotions and states, shape (tracked frames, labels)."""
    label_count = len(bundle.manifest.labels.select_kinds("gesture", "emotion", "state"))
    values = np.empty((len(session.row_indices), label_count), np.float32)
    for indices, track in zip(session.split_by_face_id(), build_tracks(session, series), strict=True):
        pipeline = TemporalPipeline(bundle, AnalysisSettings())
        for index, (time, measurement) in zip(indices, track.iterate_measurements(), strict=True):
            result = pipeline.process_measurements(FrameMeasurements(0, time, [measurement], track.is_still_image))
            values[index] = result.faces[0].get_probabilities("gesture", "state")
    return values


def compute_dbn_means(session: Session, temporal_values: Array, bundle: Bundle) -> Array:
    """The time-weighted mean probability of each emotion and state, shape (DBNs,)."""
    labels = bundle.manifest.labels.select_kinds("gesture", "emotion", "state")
    values, times = temporal_values[:, labels.get_slice("emotion", "state")], session.recording.times
    durations = np.diff(times, prepend=times[:1]).clip(1e-3)[session.frames]
    with np.errstate(invalid="ignore"):
        return np.asarray(durations @ np.nan_to_num(values) / (durations @ np.isfinite(values)))


def classify_session(session: Session, temporal_values: Array, bundle: Bundle) -> str | None:
    means = compute_dbn_means(session, temporal_values, bundle)
    return classify_clip(bundle.manifest.dbn_names, means, bundle.get_table("emotions.msgpack", EmotionTables))


def _predict_outputs(
    recording: TrackedRecording, row_indices: Array, model: ActionUnitModel, estimator: ActionUnitEstimator
) -> Iterator[tuple[np.void, Features, Array]]:
    """Each row, its features, and the face model's masked outputs of shape (1, columns)."""
    for start in range(0, len(row_indices), _BLOCK_ROWS):
        block_indices = row_indices[start : start + _BLOCK_ROWS]
        block = recording.read_features(block_indices)
        for position, row in enumerate(recording.rows[block_indices]):
            features = {name: values[position] for name, values in block.items()}
            outputs = estimator.predict_outputs([int(row["id"])], [features])
            model.visibility_model.hide_regions(outputs[0], tuple(row["outside_regions"]))
            model.visibility_model.mask_outputs(outputs, [Pose(*row["head"][:3])], [row["width"]])
            yield row, features, outputs


def _compute_baseline(neutral: TrackedRecording, model: ActionUnitModel) -> Baseline | None:
    calibration, row_indices = Calibration(model), select_face_rows(neutral.rows, "largest")[:MAX_FRAME_COUNT]
    for _, features, outputs in _predict_outputs(neutral, row_indices, model, ActionUnitEstimator(model)):
        calibration.add_frame([0], [features], outputs)
    return calibration.compute_baselines().get(0)
