"""The default bundle's training and test faces: renders of the London people, and real photos."""

from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed

from mien.core.arrays import Array
from mien.core.errors import MienError
from mien.core.geometry import Pose
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mien.tracking.pose import align_procrustes
from mien.tracking.region import Region
from mienctl.datasets import london, pointing
from mienctl.export.face_network import AUS
from mienctl.synthesis.camera import degrade_image
from mienctl.synthesis.expressions import sample_intensities
from mienctl.synthesis.morphable_model import MorphableModel
from mienctl.synthesis.render_parameters import RenderParameters, sample_render_parameters
from mienctl.synthesis.renderer import SIZE, Renderer
from mienctl.synthesis.subjects import SyntheticSubject, build_subject
from mienctl.synthesis.wrinkles import generate_wrinkle_maps
from mienctl.training.sampler import FaceSampler, find_mesh
from mienctl.training.samples import SampleTable, concatenate_samples, stack_samples

RENDERS_PER_IDENTITY = 4
_IDENTITIES_PER_TASK = 250
_SHAPE_WEIGHTS = {"black": 2.0, "east_asian": 2.5, "west_asian": 1.5, "white": 0.8}
_TONE_WEIGHTS = {"black": 5.0, "east_asian": 1.0, "west_asian": 2.0, "white": 0.7}
"""Sampling weights by ethnicity for shape and skin colour, which make dark and light skin equally frequent."""
CENTRAL_REGION = Region(SIZE / 2, SIZE / 2, 0.9 * SIZE, 0)
_LONDON_COPIES = 16
_POINTING_COPIES = 3

RENDER, LONDON, POINTING = range(3)
"""Values of the column `origin`."""


def compute_mean_shape(data_directory: Path) -> Array:
    """Generalised Procrustes analysis of the neutral London photos and their mirror images."""
    photos = [
        london_subject.read_photos()[0]
        for london_subject in london.list_subjects(data_directory)
        if not london_subject.held_out
    ]
    photos += [photo.mirror() for photo in photos]
    meshes = [mesh.landmarks for mesh in map(find_mesh, photos) if mesh]
    mean = np.mean(meshes, axis=0)
    for _ in range(3):
        mean -= mean[landmark_indices.RIGID].mean(0)
        mean /= np.linalg.norm(mean[landmark_indices.LEFT_EYE_OUTER] - mean[landmark_indices.RIGHT_EYE_OUTER])
        mean = np.mean([align_procrustes(mesh, mean)[0] for mesh in meshes], axis=0)
    return np.asarray(mean - mean[landmark_indices.RIGID].mean(0), np.float32)


class SyntheticDataset:
    """Generates labelled faces from either the training subjects or the held-out subjects.

    Columns added to FaceSampler's: `levels` (intensities of AUS), true `pose` in degrees, `person`, `identity`
    (shared by the images of one real or blended subject), `speaking` and `origin`.
    """

    def __init__(self, data_directory: Path, mean: Array, *, held_out: bool) -> None:
        self._data_directory, self._mean, self._held_out = data_directory, mean, held_out
        self.model = MorphableModel(data_directory / "ict-facekit" / "face_model.npz")
        self.london_subjects = [
            london_subject
            for london_subject in london.list_subjects(data_directory)
            if london_subject.held_out == held_out
        ]
        templates = london.read_template_points(data_directory)
        self.subjects: list[SyntheticSubject] = Parallel(-1)(
            delayed(self._build_subject)(london_subject, templates[london_subject.name][:2])
            for london_subject in self.london_subjects
        )

    def generate_renders(self, count: int, seed: int) -> SampleTable:
        """About `count` renders. The result depends on `seed`, and not on the number of cores."""
        identities = range(count // RENDERS_PER_IDENTITY)
        tasks = [identities[start : start + _IDENTITIES_PER_TASK] for start in identities[::_IDENTITIES_PER_TASK]]
        return concatenate_samples(
            Parallel(-1, max_nbytes=None)(delayed(self._render_identities)(task, seed) for task in tasks)
        )

    def sample_photos(self, seed: int) -> SampleTable:
        """Degraded real photos. A smile's intensities are estimated from its geometry."""
        rng = np.random.default_rng(seed)
        sampler = FaceSampler(self._mean)
        rows = []

        def add_photo(photo: Image, copy_count: int, intensities: dict[str, float], pose: Pose, **labels: int) -> None:
            if mesh := find_mesh(photo):
                side = mesh.region.side / CENTRAL_REGION.side * SIZE
                image = cv2.resize(Region(*mesh.region[:2], side, 0).crop_image(photo), (SIZE, SIZE))
                for _ in range(copy_count):
                    rows.extend(_sample_degraded(sampler, image, intensities, pose, rng, speaking=0, **labels))

        for i, (london_subject, subject) in enumerate(zip(self.london_subjects, self.subjects, strict=True)):
            smile = subject.smile | {"AU25": self.model.compute_au25_intensity(subject.smile_offsets)}
            for photo, intensities in zip(london_subject.read_photos(), ({}, smile), strict=True):
                add_photo(photo, _LONDON_COPIES, intensities, Pose(0, 0, 0), person=i, identity=-1 - i, origin=LONDON)
        for name, yaw, pitch, frame in pointing.read_posed_photos(self._data_directory, held_out=self._held_out):
            i = len(self.subjects) + int(name)
            add_photo(
                frame.image, _POINTING_COPIES, {}, Pose(yaw, pitch, 0), person=i, identity=-1 - i, origin=POINTING
            )
        return stack_samples(rows)

    def sample_identity(self, wrinkles: dict[str, Array], rng: np.random.Generator) -> tuple[int, RenderParameters]:
        """A blend of three subjects, and the index of the one that dominates it."""
        shapes, tones = (
            np.array([table[london_subject.ethnicity] for london_subject in self.london_subjects])
            for table in (_SHAPE_WEIGHTS, _TONE_WEIGHTS)
        )
        indices = rng.choice(len(shapes), 3, p=shapes / shapes.sum())
        tone = self.subjects[rng.choice(len(tones), p=tones / tones.sum())]
        parents = [self.subjects[index] for index in indices]
        return int(indices[0]), sample_render_parameters(self.model, parents, tone, wrinkles, rng)

    def sample_smile_subject(
        self, subject_index: int, intensities: dict[str, float], rng: np.random.Generator
    ) -> SyntheticSubject | None:
        """The subject whose photographed smile replaces the AU12 blendshape, if any."""
        subject = self.subjects[subject_index if rng.random() < 0.5 else rng.integers(len(self.subjects))]
        return subject if "AU12" in intensities and rng.random() < 0.6 else None

    def _build_subject(self, london_subject: london.LondonSubject, pupils: Array) -> SyntheticSubject:
        photos = london_subject.read_photos()
        meshes = [mesh.landmarks for photo in photos if (mesh := find_mesh(photo))]
        if len(meshes) < len(photos):
            raise MienError(f"no face is found in a photo of London person {london_subject.name}")
        return build_subject(self.model, [photo.to_bgr_array() for photo in photos], meshes, pupils)

    def _render_identities(self, identities: range, seed: int) -> SampleTable:
        rng = np.random.default_rng([seed, identities.start])
        sampler, renderer, wrinkles = FaceSampler(self._mean), Renderer(self.model), generate_wrinkle_maps(rng)
        rows = []
        for identity in identities:
            first, parameters = self.sample_identity(wrinkles, rng)
            for _ in range(RENDERS_PER_IDENTITY):
                speaking = rng.random() < 0.15
                intensities = sample_intensities(rng, speaking=speaking)
                spread = np.array([15, 10, 4]) * (1.8 if rng.random() < 0.12 else 1)
                pose = Pose(*np.clip(rng.normal(0, spread), [-60, -42, -20], [60, 42, 20]))
                smile = self.sample_smile_subject(first, intensities, rng)
                render = renderer.render(parameters, intensities, pose, rng, smile_subject=smile, speaking=speaking)
                labels = {"person": first, "identity": identity, "speaking": speaking, "origin": RENDER}
                rows += _sample_degraded(sampler, render.image, render.intensities, pose, rng, **labels)
        return stack_samples(rows)


def _sample_degraded(
    sampler: FaceSampler,
    image: Array,
    intensities: dict[str, float],
    pose: Pose,
    rng: np.random.Generator,
    **labels: int,
) -> list[SampleTable]:
    """One sample, or none if the tracker loses the face."""
    if rng.random() < 0.5:
        image, pose = cv2.flip(image, 1), Pose(-pose.yaw, pose.pitch, -pose.roll)
    image, scale = degrade_image(image, rng)
    if not (sample := sampler.sample_jittered(Image.from_planes(image), CENTRAL_REGION, rng)):
        return []
    columns = {"levels": [intensities.get(au, 0.0) for au in AUS], "pose": pose, "width": sample["width"] * scale}
    sample |= {name: np.array(value, np.float32) for name, value in columns.items()}
    return [sample | {name: np.array(value) for name, value in labels.items()}]
