"""Samples from real photos and video, with the attention mesh's landmarks and the data sets' own labels."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from joblib import Parallel, delayed

from mien.core.arrays import Array
from mien.sources.files import read_frames
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mien.tracking.pose import align_procrustes
from mienctl.datasets import crema, fairface, london, pointing
from mienctl.training.network import samples
from mienctl.training.network.samples import EMOTIONS, SampleTable, Source, get_identity
from mienctl.training.network.textures import draw_texture

_IRIS_CENTERS = [468, 473]
_FILES_PER_TASK = 64
_FAIRFACE_TRANSFORM = np.array([[95.0, 0, 112], [0, 95, 108]])
"""The typical position of a face in a FairFace photo, for those on which the mesh fails."""


class SourceFile(NamedTuple):
    path: Path
    labels: dict[str, Any]
    """Column values for all its frames."""


def list_source_files(data_directory: Path, work_directory: Path) -> list[SourceFile]:
    """The clips and photos of the training people. `origin` is the index in this list."""
    files = []
    for clip in (clip for clip in crema.list_clips(data_directory) if not clip.held_out):
        votes = dict(zip(crema.EMOTIONS, np.divide(clip.votes, sum(clip.votes)), strict=True))
        emotions = np.array([0.45 * votes.get(name, 0) + 0.55 * (name == clip.emotion) for name in EMOTIONS])
        files.append(_describe_file(clip.path, Source.CREMA, int(clip.person), emotions=emotions))
    for photo in (photo for photo in fairface.list_photos(data_directory) if not photo.held_out):
        files.append(_describe_file(photo.path, Source.FAIRFACE, int(photo.path.stem)))
    for subject in (subject for subject in london.list_subjects(data_directory) if not subject.held_out):
        for expression, emotion in (("neutral", "neutral"), ("smiling", "joy")):
            path, emotions = subject.get_photo_path(expression), np.equal(EMOTIONS, emotion)
            files.append(_describe_file(path, Source.LONDON, int(subject.name), emotions=emotions))
    for path, person, yaw, pitch in pointing.extract_photos(data_directory, work_directory / "pointing04"):
        if person not in pointing.HELD_OUT:
            emotions = np.equal(EMOTIONS, "neutral")
            files.append(_describe_file(path, Source.POINTING, int(person), pose=(yaw, pitch), emotions=emotions))
    return files


def crop_real_faces(files: list[SourceFile], meshes: dict[str, Array], mean_shape: Array) -> SampleTable:
    """One sample for each row of `meshes`, which is the output of `mesh_teacher_script` for `files`."""
    bounds = np.searchsorted(meshes["file_index"], np.arange(len(files) + 1))
    jobs = [
        (index, file, dict(zip(meshes["frame_index"][start:end].tolist(), meshes["landmarks"][start:end], strict=True)))
        for index, (file, start, end) in enumerate(zip(files, bounds, bounds[1:], strict=False))
    ]
    tasks = (jobs[start : start + _FILES_PER_TASK] for start in range(0, len(jobs), _FILES_PER_TASK))
    return samples.concatenate_tables(Parallel(-1)(delayed(_crop_files)(task, mean_shape) for task in tasks))


def _describe_file(path: Path, source: Source, person: int, **labels: Any) -> SourceFile:
    return SourceFile(path, {"source": source, "identity": get_identity(source, person), **labels})


def _crop_files(jobs: list[tuple[int, SourceFile, dict[int, Array]]], mean_shape: Array) -> SampleTable:
    return samples.build_table([row for job in jobs for row in _crop_file(*job, mean_shape)])


def _crop_file(
    file_index: int, file: SourceFile, meshes: dict[int, Array], mean_shape: Array
) -> Iterator[dict[str, Any]]:
    rng, source = np.random.default_rng(file_index), file.labels["source"]
    labels = file.labels | {"origin": file_index}
    for frame in read_frames(file.path):
        if frame.index in meshes:
            points = meshes[frame.index]
            transform = samples.compute_face_transform(points[: landmark_indices.COUNT], mean_shape)
            in_units = samples.to_face_units(points, transform)
            yield labels | {
                "image": _crop_varied(frame.image, transform, source, rng),
                "landmarks": in_units[: landmark_indices.COUNT],
                "iris_centers": in_units[_IRIS_CENTERS, :2],
                "mesh_pose": align_procrustes(points[: landmark_indices.COUNT], mean_shape)[1][:2],
            }
        elif source == Source.FAIRFACE:
            yield labels | {"image": _crop_varied(frame.image, _FAIRFACE_TRANSFORM, source, rng)}


def _crop_varied(image: Image, transform: Array, source: Source, rng: np.random.Generator) -> Array:
    """A crop in which nothing tells the data sets apart: backdrops and borders are replaced at random.

    Some crops take the red channel alone, in which lips and skin look as they do in near infrared.
    """
    bgr = image.to_bgr_array()
    gray = bgr[..., 2] if source == Source.CREMA and rng.random() < 0.15 else cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    border = math.ceil(np.linalg.norm(transform[:, 0]))
    padded_transform = transform + np.array([[0, 0, border], [0, 0, border]])

    def crop_plane(plane: Array, border_type: int) -> Array:
        padded = cv2.copyMakeBorder(plane, border, border, border, border, border_type, value=128)
        return samples.crop_face(Image.from_planes(cv2.merge([padded] * 3)), padded_transform)

    crop = crop_plane(np.ascontiguousarray(gray), cv2.BORDER_CONSTANT if rng.random() < 0.3 else cv2.BORDER_REPLICATE)
    if source != Source.CREMA or rng.random() < 0.15:
        return crop
    greenness = cv2.subtract(bgr[..., 1], cv2.max(bgr[..., 0], bgr[..., 2]))
    backdrop = np.clip((crop_plane(greenness, cv2.BORDER_REPLICATE) - np.float32(6)) / 20, 0, 1)
    return np.asarray(crop + backdrop * (draw_texture(rng).astype(np.float32) - crop), np.uint8)
