"""Studio photos: the London set's neutral and smiling faces, and the head poses of Pointing'04."""

from collections.abc import Iterator

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.core.measurements import FaceMeasurement
from mien.sources.frame import Frame
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mienctl.datasets import london, pointing
from mienctl.model_card.everyday_photos import compute_auc
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Row, Table, compute_mean, format_fraction

_TEMPLATE_LANDMARKS = {
    18: landmark_indices.RIGHT_EYE_OUTER,
    22: landmark_indices.RIGHT_EYE_INNER,
    23: landmark_indices.LEFT_EYE_INNER,
    27: landmark_indices.LEFT_EYE_OUTER,
    55: landmark_indices.NOSE_BASE,
    87: landmark_indices.RIGHT_MOUTH_CORNER,
    90: landmark_indices.UPPER_LIP_TOP,
    93: landmark_indices.LEFT_MOUTH_CORNER,
    106: landmark_indices.LOWER_LIP_BOTTOM,
    129: landmark_indices.CHIN,
}
"""By index in the London template, the same point of the mesh."""
_POSE_SENSITIVE_AUS = ("AU01", "AU02", "AU04", "AU45")
_VIDEO_SIZE = 480


def generate_held_frames(image: Image, seconds: float, fps: float) -> Iterator[Frame]:
    """A square photo as a video, with slight sway and sensor noise."""
    rng, scale = np.random.default_rng(0), image.height / _VIDEO_SIZE
    noises = rng.integers(0, 6, (7, _VIDEO_SIZE, _VIDEO_SIZE, 1), np.uint8)
    for index in range(round(seconds * fps)):
        time = index / fps
        transform = np.array([[1, 0, 3 * np.sin(time)], [0, 1, 2 * np.sin(1.7 * time)]]) * scale
        pixels = np.minimum(image.warp_bgr(transform, _VIDEO_SIZE, _VIDEO_SIZE), 250) + noises[index % len(noises)]
        yield Frame(index, time, Image.from_planes(pixels))


def compute_smile_aucs(runner: BundleRunner) -> dict[str, float]:
    """Of AU12 and AU06, between the smiling and the neutral photos of the held-out people."""
    pairs = ([*map(runner.measure_photo, subject.read_photos())] for subject in _list_held_out_subjects(runner))
    neutral, smiling = zip(*pairs, strict=True)
    return {
        au: compute_auc(runner.get_intensities(smiling, au), runner.get_intensities(neutral, au))
        for au in ("AU12", "AU06")
    }


def measure_london(runner: BundleRunner) -> Iterator[Table]:
    has_any_au, is_on_first, is_on_last = [], [], []
    for subject in _list_held_out_subjects(runner):
        neutral, smiling = subject.read_photos()
        face = runner.analyze_frames(generate_held_frames(neutral, 3.1, 15)).measurements[-1]
        has_any_au.append(bool(face and (face.probability > 0.5).any()))
        faces = runner.analyze_frames(generate_held_frames(smiling, 60, 4)).measurements
        is_on_first.append(_is_present(runner, faces[2], "AU12"))
        is_on_last.append(_is_present(runner, faces[-1], "AU12"))
    rows: list[Row] = [
        *(
            (f"one photo, smile against neutral: AUC of {au}", f"{auc:.3f}")
            for au, auc in compute_smile_aucs(runner).items()
        ),
        ("neutral, after 3 s in view: any AU on", format_fraction(has_any_au)),
        ("smile held from the first frame: AU12 on after 60 s", format_fraction(is_on_last)),
        ("the same, of those in which it was on after 0.5 s", format_fraction(np.array(is_on_last)[is_on_first])),
    ]
    yield Table("London", [f"London, {len(has_any_au)} held-out people", "result"], rows)


def measure_london_groups(runner: BundleRunner) -> Iterator[Table]:
    templates, subjects = london.read_template_points(runner.data_directory), _list_held_out_subjects(runner)

    def measure_subject(subject: london.LondonSubject, gain: float) -> tuple[float, float, float]:
        dimmed = (cv2.convertScaleAbs(photo.to_bgr_array(), alpha=gain) for photo in subject.read_photos())
        neutral, smiling = (runner.measure_photo(Image.from_planes(pixels)) for pixels in dimmed)
        correct_count = _is_present(runner, smiling, "AU12") + bool(
            neutral and not _is_present(runner, neutral, "AU12")
        )
        return (
            (bool(neutral) + bool(smiling)) / 2,
            _compute_landmark_error(neutral, templates[subject.name]),
            correct_count,
        )

    def create_row(title: str, results: Array) -> Row:
        tracked, errors, correct_counts = results.T
        return (
            title,
            len(results),
            f"{tracked.mean():.0%}",
            f"{compute_mean(errors):.1%}",
            f"{correct_counts.sum():.0f} of {2 * len(results)}",
        )

    results = np.array([measure_subject(subject, 1) for subject in subjects])
    rows = [create_row("all", results)]
    for groups in np.array([(subject.gender, subject.ethnicity.replace("_", " ")) for subject in subjects]).T:
        rows += [create_row(name, results[groups == name]) for name in np.unique(groups).tolist()]
    for gain in (0.4, 0.15):
        rows.append(
            create_row(f"all, dimmed to {gain:.0%}", np.array([measure_subject(own, gain) for own in subjects]))
        )
    yield Table("by group", ["London, held-out people", "people", "tracked", "landmark error", "AU12 correct"], rows)


def measure_poses(runner: BundleRunner) -> Iterator[Table]:
    photos = runner.limit_items([*pointing.read_posed_photos(runner.data_directory, held_out=True)])
    faces = [runner.measure_photo(photo.frame.image) for photo in photos]
    truth = np.array([(photo.yaw, photo.pitch) for photo in photos])
    errors = np.abs([face.pose[:2] if face else (np.nan, np.nan) for face in faces] - truth)
    has_false_au = np.array([any(_is_present(runner, face, au) for au in _POSE_SENSITIVE_AUS) for face in faces])
    masks = {"within 45° pan": np.abs(truth[:, 0]) <= 45} | {
        f"{name} {angle:.0f}°": angles == angle
        for name, angles in zip(("pan", "tilt"), np.abs(truth).T, strict=True)
        for angle in np.unique(angles)
    }
    rows = [
        (
            name,
            format_fraction(np.isfinite(errors[mask, 0])),
            *(f"{compute_mean(own):.1f}°" for own in errors[mask].T),
            format_fraction(has_false_au[mask]),
        )
        for name, mask in masks.items()
    ]
    title = f"Pointing'04, {len(pointing.HELD_OUT)} held-out people"
    yield Table("by pose", [title, "tracked", "yaw error", "pitch error", "blink or brow AU on"], rows)


def _list_held_out_subjects(runner: BundleRunner) -> list[london.LondonSubject]:
    return [
        *runner.limit_items([subject for subject in london.list_subjects(runner.data_directory) if subject.held_out])
    ]


def _is_present(runner: BundleRunner, face: FaceMeasurement | None, au: str) -> bool:
    return bool(face and face.probability[runner.aus.index(au)] > 0.5)


def _compute_landmark_error(face: FaceMeasurement | None, template: Array) -> float:
    """The mean distance from the template's points, as a fraction of the distance between the pupils."""
    if not face or (landmarks := face.landmarks) is None:
        return np.nan
    distances = np.linalg.norm(
        landmarks[[*_TEMPLATE_LANDMARKS.values()], :2] - template[[*_TEMPLATE_LANDMARKS]], axis=1
    )
    return float(distances.mean() / np.linalg.norm(template[0] - template[1]))
