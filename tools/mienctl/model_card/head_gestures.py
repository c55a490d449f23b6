"""Nods and shakes on real head tracks. The tracks come from other trackers, so only the temporal stages are tested."""

import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, matthews_corrcoef, roc_auc_score

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.core.measurements import FrameMeasurements
from mien.events.temporal_pipeline import TemporalPipeline
from mien.gestures.recognition import GestureRecognizer
from mien.sources.frames_csv import read_measurements
from mienctl.datasets import uci
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.training.default_gestures import GESTURE_DEFINITIONS
from mienctl.training.gestures import fit_gestures, recognize_track_gestures

_BUHMAP_CLASSES = {"nod": ("6", "8"), "shake": ("2",), "head_up": ("3",), "smile": ("7",)}
_SCORED_GESTURES = ["nod", "shake"]
_MIN_ANGLE_CHANGE, _MIN_INTENSITY_CHANGE = 2.0, 0.5
"""The change from the first frame that counts as the first movement, in degrees and in levels of AU12."""
_FRAME_RATES = {
    "8": (8, 0),
    "15": (15, 0),
    "30": (30, 0),
    "60, interpolated": (60, 0),
    "30, with 30% dropped": (30, 0.3),
}


class BuhmapTracks:
    def __init__(self, data_directory: Path, bundle: Bundle) -> None:
        self._bundle = bundle
        self._clips: list[tuple[str, list[FrameMeasurements]]] = []
        """The class and the tracked frames of each clip."""
        archive_path = data_directory / "evaluate-only" / "buhmap-tracks.tar.xz"
        with tarfile.open(archive_path) as archive, tempfile.TemporaryDirectory() as directory:
            archive.extractall(directory, filter="data")
            for path in sorted(Path(directory).glob("*.csv")):
                for _, frames in read_measurements(path, bundle.manifest, AnalysisSettings()):
                    self._clips.append((path.stem.split("_")[1], [frame for frame in frames if frame.faces]))

    def compute_f1_scores(self, fps: float = 30, drop_rate: float = 0) -> list[float]:
        """For nod and for shake, by clip: a clip is positive if the gesture's event starts."""
        rng = np.random.default_rng(0)
        detections = [
            self._find_start_times(_resample_frames(frames, fps, drop_rate, rng)) for _, frames in self._clips
        ]
        return [
            f1_score(
                [label in _BUHMAP_CLASSES[name] for label, _ in self._clips], [name in names for names in detections]
            )
            for name in _SCORED_GESTURES
        ]

    def score_frame_rates(self) -> Iterator[tuple[str | float, ...]]:
        for description, (fps, drop_rate) in _FRAME_RATES.items():
            yield description, *self.compute_f1_scores(fps, drop_rate)

    def measure_delays(self) -> Iterator[tuple[str | int, ...]]:
        for name, class_labels in _BUHMAP_CLASSES.items():
            delays = [
                start_times[name] - self._find_first_movement(frames, name)
                for label, frames in self._clips
                if label in class_labels and name in (start_times := self._find_start_times(frames))
            ]
            yield name, len(delays), *(f"{delay:.2f} s" for delay in np.percentile(delays, [50, 90]))

    def _find_first_movement(self, frames: list[FrameMeasurements], gesture_name: str) -> float:
        if gesture_name == "smile":
            au_index = self._bundle.manifest.aus.index("AU12")
            signal = np.array([[frame.faces[0].intensity[au_index]] for frame in frames]) / _MIN_INTENSITY_CHANGE
        else:
            signal = np.array([frame.faces[0].pose[:2] for frame in frames]) / _MIN_ANGLE_CHANGE
        return frames[int((np.abs(signal - signal[0]).max(1) > 1).argmax())].time

    def _find_start_times(self, frames: list[FrameMeasurements]) -> dict[str, float]:
        """The time of the first start of each gesture."""
        pipeline = TemporalPipeline(self._bundle, AnalysisSettings())
        events = [event for frame in frames for event in pipeline.process_measurements(frame).events]
        return {event.name: event.t for event in reversed(events) if (event.kind, event.phase) == ("gesture", "start")}


def score_uci_tracks(data_directory: Path, bundle: Bundle) -> Iterator[tuple[str, float, float, float]]:
    """F1, MCC and AUC by frame, with HMMs that are trained on one signer and tested on the other."""
    aus = bundle.manifest.aus
    tracks = {signer: uci.read_signer_tracks(data_directory, signer, len(aus)) for signer in uci.SIGNERS}
    for training_signer, test_signer in (uci.SIGNERS, uci.SIGNERS[::-1]):
        recognizer = GestureRecognizer(
            fit_gestures(tracks[training_signer], _SCORED_GESTURES, GESTURE_DEFINITIONS, aus), aus
        )
        probabilities = np.concatenate(
            [_compute_frame_probabilities(track, recognizer) for track in tracks[test_signer]]
        )
        for name, scores in zip(_SCORED_GESTURES, probabilities.T, strict=True):
            truth = np.concatenate([track.labels[name] for track in tracks[test_signer]])
            description = f"{name}, trained on {training_signer} and tested on {test_signer}"
            yield (
                description,
                f1_score(truth, scores > 0.5),
                matthews_corrcoef(truth, scores > 0.5),
                roc_auc_score(truth, scores),
            )


def _resample_frames(
    frames: list[FrameMeasurements], fps: float, drop_rate: float, rng: np.random.Generator
) -> list[FrameMeasurements]:
    """Interpolates the pose, and takes all other values from the nearest frame."""
    times, poses = np.array([frame.time for frame in frames]), np.array([frame.faces[0].pose for frame in frames])
    resampled_frames = []
    for index, time in enumerate(np.arange(times[0], times[-1] + 1e-3, 1 / fps).tolist()):
        nearest_face = frames[int(np.abs(times - time).argmin())].faces[0]
        pose = Pose(*(float(np.interp(time, times, angles)) for angles in poses.T))
        if rng.random() >= drop_rate:
            resampled_frames.append(FrameMeasurements(index, time, [replace(nearest_face, pose=pose)]))
    return resampled_frames


def _compute_frame_probabilities(track: LabelledTrack, recognizer: GestureRecognizer) -> Array:
    frame_indices, _, probabilities = zip(*recognize_track_gestures(track, recognizer), strict=True)
    return np.array(probabilities)[np.searchsorted(frame_indices, np.arange(len(track.times)), "right") - 1]
