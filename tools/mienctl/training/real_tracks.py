"""Tracks of real clips, measured by the device's own code."""

from pathlib import Path

import numpy as np

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.measurement.measurer import FaceMeasurer
from mien.sources.files import read_frames
from mienctl.datasets.labelled_track import LabelledTrack


def measure_track(path: Path, bundle: Bundle, labels: dict[str, float] | None = None) -> LabelledTrack:
    """The largest face of a clip. Each of `labels` applies to all its frames."""
    measurer = FaceMeasurer(bundle, AnalysisSettings(max_faces=1, shoulders=False))
    frames = [frame for frame in map(measurer.measure_faces, read_frames(path)) if frame.faces]
    if not frames:
        raise MienError(f"{path}: no face detected")
    faces = [frame.faces[0] for frame in frames]
    return LabelledTrack(
        np.array([frame.time for frame in frames]),
        np.array([(*face.pose, face.size) for face in faces]),
        np.array([face.intensity for face in faces]),
        np.array([bool(face.speaking) for face in faces]),
        np.full((len(faces), 2), np.nan),
        {name: np.full(len(faces), value) for name, value in (labels or {}).items()},
        signals=np.array([face.signals for face in faces]),
    )
