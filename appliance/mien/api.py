"""The public Python interface."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mien.bundle import Bundle, Manifest
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array, BgrArray
from mien.core.frame_columns import KEY_COLUMNS, ZONE_COLUMN, FrameColumns
from mien.core.geometry import Box, Pose
from mien.core.results import FaceResult, FrameResult
from mien.core.signals import PUBLIC_SIGNALS
from mien.pipeline import Pipeline, load_baseline, read_recordings
from mien.sources.frame import Frame
from mien.sources.image import Image

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Observation:
    """One face in one frame. `time` is in seconds, `box` in pixels and `pose` in degrees. NaN is unknown."""

    source: str | None
    frame: int
    time: float
    face: int
    box: Box
    pose: Pose
    speaking: bool | None
    _face_result: FaceResult = field(repr=False, compare=False)
    _frame_result: FrameResult = field(repr=False, compare=False)
    _manifest: Manifest = field(repr=False)

    @property
    def landmarks(self) -> Array | None:
        """Shape (468, 3), in pixels, computed on first access. None for a frames CSV."""
        return self._face_result.measurement.landmarks

    @property
    def face_count(self) -> int:
        """Faces in view, including those beyond `max_faces`."""
        return self._frame_result.face_count

    @property
    def aus(self) -> dict[str, float]:
        """Intensities, from 0 to 5."""
        return dict(zip(self._manifest.aus, self._face_result.measurement.intensity.tolist(), strict=True))

    @property
    def au_probabilities(self) -> dict[str, float]:
        return self._face_result.get_named_probabilities("au")

    @property
    def gestures(self) -> dict[str, float]:
        return self._face_result.get_named_probabilities("gesture")

    @property
    def emotions(self) -> dict[str, float]:
        return self._face_result.get_named_probabilities("emotion")

    @property
    def states(self) -> dict[str, float]:
        return self._face_result.get_named_probabilities("state")

    @property
    def signals(self) -> dict[str, float]:
        """Gaze, attention, left and right AUs, visibility, valence and arousal, by their frames CSV column names."""
        values = zip(self._manifest.signals, self._face_result.measurement.signals.tolist(), strict=False)
        return dict.fromkeys(PUBLIC_SIGNALS, math.nan) | dict(values)


class Analyzer:
    """Loads a bundle once. `neutral` is the path of a photo or clip of the person's neutral face."""

    def __init__(self, model: PathLike | None = None, *, neutral: PathLike | None = None, max_faces: int = 4) -> None:
        if max_faces < 1:
            raise ValueError(f"max_faces must be 1 or more, not {max_faces}")
        self._bundle = Bundle.load(Path(model) if model else None)
        self._baseline = load_baseline(Path(neutral), self._bundle) if neutral else None
        self._settings = AnalysisSettings(max_faces)

    def file(self, path: PathLike) -> Iterator[Observation]:
        """Analyze a video, a photo or a frames CSV. Raises MienError if it cannot be read to its end."""
        for recording in read_recordings(Path(path), self._bundle, self._settings, self._baseline):
            for result, _ in recording.results:
                yield from self._create_observations(recording.source, result)

    def frames(self, frames: Iterable[tuple[float, BgrArray]]) -> Iterator[Observation]:
        """Analyze one stream of (seconds, uint8 BGR array of shape (height, width, 3)). Frames are read lazily."""
        pipeline, previous_time = Pipeline(self._bundle, self._settings, self._baseline, is_recording=True), -math.inf
        for index, (time, image) in enumerate(frames):
            if not previous_time < time < math.inf:
                raise ValueError(f"times must increase, but {time} follows {previous_time}")
            previous_time = time
            yield from self._create_observations(None, pipeline.process_frame(Frame(index, time, _wrap_array(image))))

    def image(self, image: BgrArray) -> list[Observation]:
        """Analyze one photo: a uint8 BGR array of shape (height, width, 3)."""
        pipeline = Pipeline(self._bundle, self._settings, self._baseline)
        return self._create_observations(None, pipeline.process_frame(Frame(0, 0.0, _wrap_array(image), is_photo=True)))

    def _create_observations(self, source: str | None, result: FrameResult) -> list[Observation]:
        if result.face_count > len(result.faces):
            warnings.warn(
                f"more faces are in view than max_faces={self._settings.max_faces}; the largest are kept", stacklevel=3
            )
        observations = []
        for face in result.faces:
            measurement = face.measurement
            values = measurement.face, measurement.box, measurement.pose, measurement.speaking
            observations.append(
                Observation(source, result.frame, result.time, *values, face, result, self._bundle.manifest)
            )
        return observations


def to_pandas(observations: Iterable[Observation]) -> "pd.DataFrame":
    """A DataFrame with one row per observation and the columns of the frames CSV."""
    import pandas as pd

    keys, rows, zones, columns = [], [], [], None
    for observation in observations:
        columns = columns or _create_columns(observation._manifest)
        keys.append((observation.source, observation.frame, observation.time, observation.face))
        rows.append(columns.get_values(observation._frame_result, observation._face_result))
        zones.append(observation._face_result.zone or math.nan)
    column_names = [*(columns or _create_columns(Bundle.load().manifest)).decimals]
    values = pd.DataFrame(np.reshape(rows, (-1, len(column_names))), columns=column_names)
    values[ZONE_COLUMN] = zones
    return pd.concat([pd.DataFrame(keys, columns=KEY_COLUMNS), values], axis=1)


def _create_columns(manifest: Manifest) -> FrameColumns:
    return FrameColumns(manifest.labels, manifest.signals)


def _wrap_array(image: BgrArray) -> Image:
    """Copies, because landmarks are computed lazily and the caller may reuse its buffer."""
    array = np.array(image, order="C")
    if array.dtype != np.uint8 or array.shape[2:] != (3,) or not array.size:
        raise ValueError(
            f"image must be uint8 BGR of shape (height, width, 3), not {array.dtype} of shape {array.shape}"
        )
    return Image.from_planes(array)
