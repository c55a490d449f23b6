"""Tracking each recording once. Results are cached, so an interrupted run resumes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mien import __version__
from mien.bundle import Bundle, Manifest
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.errors import DamagedInputError, MienError
from mien.core.measurements import FaceMeasurement
from mien.measurement.alignment import Alignment
from mien.measurement.baseline import Baseline
from mien.measurement.face_model import Features
from mien.measurement.measurer import FaceMeasurer
from mien.measurement.visibility import find_outside_regions
from mien.pipeline import load_baseline
from mien.sources.file_types import is_photo
from mien.sources.files import read_frames
from mien.sources.frame import Frame
from mien.sources.image import Image
from mien.tracking.face import Face
from mien.tracking.face_network import GRAPH_MEMBER
from mien.tracking.pose import ShapeModel
from mienctl.study.cache import TRACKS_FILE, create_entry, touch_entry

SEQUENCE_FPS = 30
FEATURES_FILE = "features"
_MAX_FACES = 8


def has_face_network(bundle: Bundle) -> bool:
    return GRAPH_MEMBER in bundle.files


def create_row_dtype(manifest: Manifest) -> np.dtype[np.void]:
    """One face in one frame, as the base bundle measures it. `x` is the centre of the face, in pixels."""
    au_count = len(manifest.aus)
    return np.dtype(
        [
            *[("frame", "i4"), ("id", "i4"), ("x", "f4"), ("width", "f8"), ("brightness", "f4")],
            *[("outside_regions", "?", 2), ("head", "f8", 4), ("shoulders", "f8", 2), ("speaking", "?")],
            *[
                ("intensity", "f8", au_count),
                ("probability", "f8", au_count),
                ("signals", "f8", (len(manifest.signals),)),
            ],
        ]
    )


@dataclass(frozen=True)
class ExtractionTask:
    video: Path
    neutral: Path | None
    bundle_path: Path | None
    bundle_digest: str
    stores_face_images: bool
    """Only the papers' heads need them."""
    cache_directory: Path

    def get_entry_path(self) -> Path:
        files = [*(_list_images(self.video) if self.video.is_dir() else [self.video]), *filter(None, [self.neutral])]
        file_versions = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        key = repr((file_versions, self.bundle_digest, self.stores_face_images, __version__))
        return self.cache_directory / hashlib.sha256(key.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class TrackedRecording:
    entry_path: Path
    times: Array
    """Seconds, for every frame."""
    rows: Array
    """Of `create_row_dtype`."""
    feature_dtype: np.dtype[np.void]
    is_photo: bool
    warning: str

    @classmethod
    def load(cls, entry_path: Path) -> "TrackedRecording":
        with np.load(entry_path / TRACKS_FILE) as stored:
            arrays = stored["times"], stored["rows"], stored["no_features"].dtype
            return cls(entry_path, *arrays, bool(stored["is_photo"]), str(stored["warning"]))

    def read_features(self, row_indices: Array) -> Features:
        """The face model's inputs, each with a first axis of len(row_indices). Only these rows are read."""
        records = np.empty(len(row_indices), self.feature_dtype)
        with (self.entry_path / FEATURES_FILE).open("rb", buffering=0) as file:
            for position, row_index in enumerate(row_indices.tolist()):
                file.seek(row_index * records.itemsize)
                file.readinto(records[position : position + 1].view(np.uint8).data)
        return {name: records[name] for name in self.feature_dtype.names or ()}


class _RecordingMeasurer(FaceMeasurer):
    """The device's measurer, which also writes the face model's inputs to `file`."""

    def __init__(self, bundle: Bundle, baseline: Baseline | None, file: BinaryIO, stores_face_images: bool) -> None:
        super().__init__(bundle, AnalysisSettings(_MAX_FACES), baseline, remembers_faces=True)
        self._file, self._row_dtype = file, create_row_dtype(bundle.manifest)
        self._alignment = Alignment(bundle.get_table("shape.msgpack", ShapeModel).mean) if stores_face_images else None
        self._brightness: dict[int, float] = {}
        self.feature_dtype = np.dtype([("unused", "u1")])

    def measure_rows(self, frame: Frame) -> Array:
        return np.array([self._create_row(frame, face) for face in self.measure_faces(frame).faces], self._row_dtype)

    def _create_row(self, frame: Frame, face: FaceMeasurement) -> tuple[object, ...]:
        box, width, height, outside_regions = face.box, frame.image.width, frame.image.height, (False, False)
        if min(box.left, box.top, width - box.left - box.width, height - box.top - box.height) < 0:
            outside_regions = find_outside_regions(np.asarray(face.landmarks), width, height)
        return (
            *(frame.index, face.face, box.left + box.width / 2, box.width, self._brightness[face.face]),
            *(outside_regions, (*face.pose, face.size), face.shoulders[:2], bool(face.speaking)),
            *(face.intensity, face.probability, face.signals),
        )

    def _extract_features(self, face: Face, image: Image) -> Features:
        features, crop = super()._extract_features(face, image), face.fit.gray_crop
        margin = len(crop) // 3
        self._brightness[face.id] = float(crop[margin:-margin, margin:-margin].mean()) / 255
        stored = {name: values for name, values in features.items() if name == GRAPH_MEMBER}
        if self._alignment:
            stored = features if "face" in features else features | self._alignment.extract_features(face.fit, image)
        if stored:
            self.feature_dtype = np.dtype([(name, values.dtype, values.shape) for name, values in stored.items()])
            self._file.write(b"".join(values.tobytes() for values in stored.values()))
        return features


def extract_recording(task: ExtractionTask) -> Path | str:
    """The cache entry's path, or an error message."""
    try:
        entry_path = task.get_entry_path()
        if not touch_entry(entry_path):
            with create_entry(entry_path) as partial_path:
                _track_recording(task, partial_path)
    except MienError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename or task.video}: {error.strerror}"
    except Exception as error:  # one recording must not stop the others
        return f"{task.video}: failed with {type(error).__name__}: {error}"
    return entry_path


def _track_recording(task: ExtractionTask, entry_path: Path) -> None:
    bundle = Bundle.load_cached(task.bundle_path, task.bundle_digest)
    baseline = load_baseline(task.neutral, bundle) if task.neutral else None
    times, row_bytes, warning, is_still_image = [], bytearray(), "", False
    with (entry_path / FEATURES_FILE).open("wb") as file:
        measurer = _RecordingMeasurer(bundle, baseline, file, task.stores_face_images)
        try:
            for frame in _read_recording_frames(task.video):
                row_bytes += measurer.measure_rows(frame).tobytes()
                times.append(frame.time)
                is_still_image = frame.is_photo
        except DamagedInputError as error:
            warning = str(error)
    np.savez(
        entry_path / TRACKS_FILE,
        times=times,
        rows=np.frombuffer(row_bytes, create_row_dtype(bundle.manifest)),
        no_features=np.empty(0, measurer.feature_dtype),
        is_photo=is_still_image,
        warning=warning,
    )


def _list_images(directory: Path) -> list[Path]:
    def get_natural_sort_key(path: Path) -> list[str]:
        return [part.zfill(12) for part in re.split(r"(\d+)", path.name)]

    return sorted(
        (path for path in directory.iterdir() if is_photo(path) and path.name[0] != "."), key=get_natural_sort_key
    )


def _read_recording_frames(video: Path) -> Iterator[Frame]:
    """CK+ and BP4D store a recording as a directory of images."""
    if not video.is_dir():
        yield from read_frames(video)
        return
    if not (images := _list_images(video)):
        raise MienError(f"{video}: holds no images")
    for index, path in enumerate(images):
        yield Frame(index, index / SEQUENCE_FPS, next(read_frames(path)).image)
