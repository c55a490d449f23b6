"""A bundle's self-test: three images, and the outputs that the bundle must reproduce for them."""

import itertools
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import msgspec
import numpy as np

from mien.bundle import Bundle
from mien.bundle.tables import convert_table, encode_table
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.errors import MienError
from mien.core.measurements import FaceMeasurement, FrameMeasurements
from mien.core.resources import DEFAULT_BUNDLE, DEMO_CLIP
from mien.events.temporal_pipeline import TemporalPipeline
from mien.measurement.measurer import FaceMeasurer
from mien.sources.files import decode_photo, read_frames
from mien.sources.frame import Frame

SELF_TEST_MEMBER = "check.msgpack"
_DEMO_FRAME_INDICES = (30, 270, 340)
"""A frown, a small smile and a broad smile."""
_MAX_PRESENT_FRACTION = 0.6
_TOLERANCES = {"poses": 1.0, "intensities": 0.15, "probabilities": 0.15, "signals": 0.15, "upper_levels": 0.02}
_GAZE_TOLERANCE_DEGREES = 2.0


class SelfTest(msgspec.Struct, rename={"images": "pictures"}):
    """Each array has one row per image."""

    images: list[bytes]
    """JPEG files."""
    poses: np.ndarray
    intensities: np.ndarray
    probabilities: np.ndarray
    upper_levels: np.ndarray
    """Gestures, emotions and states, computed from the stored values so that rounding cannot change a symbol."""
    signals: np.ndarray = msgspec.field(default_factory=lambda: np.empty((len(_DEMO_FRAME_INDICES), 0)))


def add_self_test(bundle: Bundle) -> Bundle:
    return bundle.replace({SELF_TEST_MEMBER: encode_table(_compute_outputs(bundle, _encode_demo_images(), None))})


def write_built_in_self_test() -> None:
    """For the package build. It is a separate file, so that the bundle's digest is the same on every machine."""
    bundle = Bundle.load()
    for path in DEFAULT_BUNDLE.parent.glob("*.self-test"):
        path.unlink()
    _get_built_in_path(bundle).write_bytes(add_self_test(bundle).get_member(SELF_TEST_MEMBER))


def read_self_test_frames(bundle: Bundle) -> list[Frame]:
    """Raises MienError if the bundle was not packed with a self-test."""
    return [decode_photo(image, SELF_TEST_MEMBER) for image in bundle.get_table(SELF_TEST_MEMBER, SelfTest).images]


def run_self_test(bundle: Bundle) -> None:
    """Raise MienError if the outputs differ from the stored ones, where there are any, or are implausible."""
    expected = _load_expected_outputs(bundle)
    try:
        actual = _compute_outputs(bundle, expected.images if expected else _encode_demo_images(), expected)
    except (ArithmeticError, LookupError, ValueError, cv2.error) as error:
        raise MienError(f"its outputs cause {type(error).__name__}: {error}") from error
    signal_tolerances = [
        _GAZE_TOLERANCE_DEGREES if name.startswith("gaze_") else _TOLERANCES["signals"]
        for name in bundle.manifest.signals
    ]
    for name, tolerance in (_TOLERANCES | {"signals": np.array(signal_tolerances)}).items() if expected else ():
        actual_values, expected_values = getattr(actual, name), getattr(expected, name)
        is_same_shape = actual_values.shape == expected_values.shape
        if not (is_same_shape and np.allclose(actual_values, expected_values, 0, tolerance, equal_nan=True)):
            raise MienError(f"it does not reproduce the {name.replace('_', ' ')} packed with it")
    # The stored outputs can themselves be wrong.
    if not np.isfinite(actual.probabilities).any() or (actual.probabilities > 0.5).mean() > _MAX_PRESENT_FRACTION:
        raise MienError("its outputs are implausible: on the test images, no AU is known or nearly all are present")
    if not (np.ptp(np.nan_to_num(actual.probabilities), axis=0) > 0.01).any():
        raise MienError("its outputs are implausible: they are the same for a frown and a smile")


def _get_built_in_path(bundle: Bundle) -> Path:
    return DEFAULT_BUNDLE.with_name(f"{bundle.digest[:16]}.self-test")


def _load_expected_outputs(bundle: Bundle) -> SelfTest | None:
    if SELF_TEST_MEMBER in bundle.files:
        return bundle.get_table(SELF_TEST_MEMBER, SelfTest)
    with suppress(FileNotFoundError):
        return convert_table(msgspec.msgpack.decode(_get_built_in_path(bundle).read_bytes()), SelfTest)
    return None


def _encode_demo_images() -> list[bytes]:
    frames = itertools.islice(read_frames(DEMO_CLIP), max(_DEMO_FRAME_INDICES) + 1)
    return [
        cv2.imencode(".jpg", frame.image.to_bgr_array(), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
        for frame in frames
        if frame.index in _DEMO_FRAME_INDICES
    ]


def _compute_outputs(bundle: Bundle, images: list[bytes], expected: SelfTest | None) -> SelfTest:
    rows = []
    for index, image in enumerate(images):
        measurer = FaceMeasurer(bundle, AnalysisSettings(max_faces=1))
        faces = measurer.measure_faces(decode_photo(image, SELF_TEST_MEMBER)).faces
        if not faces:
            raise MienError(f"no face is detected in test image {index + 1}")
        face = faces[0]
        stored = (expected.intensities[index], expected.signals[index]) if expected else (face.intensity, face.signals)
        upper_levels = _compute_upper_levels(bundle, face, *stored)
        rows.append((face.pose, face.intensity, face.probability, upper_levels, face.signals))
    return SelfTest(images, *map(np.array, zip(*rows, strict=True)))


def _compute_upper_levels(bundle: Bundle, face: FaceMeasurement, intensity: Array, signals: Array) -> Array:
    intensity, signals = (values.astype(np.float32).astype(float) for values in (intensity, signals))
    measurements = FrameMeasurements(0, 0.0, [replace(face, intensity=intensity, signals=signals)], is_photo=True)
    result = TemporalPipeline(bundle, AnalysisSettings()).process_measurements(measurements)
    return result.faces[0].get_probabilities("gesture", "state")
