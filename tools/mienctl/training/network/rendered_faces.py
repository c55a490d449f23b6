"""Samples from the renderer, and the same expressions transferred to real faces."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from joblib import Parallel, delayed

from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mienctl.export.face_network import AUS, SIDED_AUS
from mienctl.synthesis.expressions import sample_intensities
from mienctl.synthesis.renderer import SIZE, Render, Renderer
from mienctl.synthesis.wrinkles import generate_wrinkle_maps
from mienctl.training.faces import CENTRAL_REGION, SyntheticDataset
from mienctl.training.network import samples
from mienctl.training.network.expression_transfer import CONTROL_POINTS, FaceCrop, transfer_expression
from mienctl.training.network.pseudo_labels import Patterns
from mienctl.training.network.recipients import get_face_crop, get_recipient_labels
from mienctl.training.network.samples import EMOTIONS, SampleTable, Source, get_identity
from mienctl.training.sampler import fit_mesh

_RENDERS_PER_IDENTITY = 14
_TRANSFERS_PER_IDENTITY = 6
"""This many of an identity's renders share one frontal scene with a neutral render, and are also transferred."""
_IDENTITIES_PER_TASK = 64
_EMOTION_SHARES = {"surprise": 0.1, "fear": 0.04, "anger": 0.05, "sadness": 0.045, "disgust": 0.025, "joy": 0.01}
_OUTBURST_AUS = {
    "anger": ("AU10", "AU16", "AU26"),
    "fear": ("AU16", "AU20", "AU26"),
    "sadness": ("AU06", "AU07", "AU20", "AU45"),
    "joy": ("AU07", "AU26"),
}
_OUTBURST_SHARE = 0.3
"""Shouting, screaming, weeping and laughter, which the published patterns and CREMA-D's speech both lack."""
_ONE_SIDED_SHARE = 0.09
_UNEMOTIONAL_AUS = {"AU14", "AU16", "AU18", "AU25", "AU26", "AU28", "AU45"}
_MESH_LANDMARK_WEIGHT = 0.25
"""The plain mesh follows lips and lids less well than the attention mesh that labels the real faces."""


def generate_rendered_faces(
    dataset: SyntheticDataset, patterns: Patterns, recipients: SampleTable, mean_shape: Array, count: int, seed: int
) -> SampleTable:
    """About `count` renders, and 0.85 transfers for each. The result does not depend on the number of cores."""
    identities = range(count // _RENDERS_PER_IDENTITY)
    generator = _RenderSampler(dataset, patterns, recipients, mean_shape)
    tasks = (identities[start : start + _IDENTITIES_PER_TASK] for start in identities[::_IDENTITIES_PER_TASK])
    return samples.concatenate_tables(Parallel(-1)(delayed(generator.sample_identities)(task, seed) for task in tasks))


class _RenderSampler:
    def __init__(self, dataset: SyntheticDataset, patterns: Patterns, recipients: SampleTable, mean_shape: Array):
        self._dataset, self._patterns, self._recipients, self._mean_shape = dataset, patterns, recipients, mean_shape
        self._renderer = Renderer(dataset.model)
        self._one_sided_renderer = Renderer(dataset.model, unilateral_share=1)

    def sample_identities(self, identities: range, seed: int) -> SampleTable:
        rng = np.random.default_rng([seed, identities.start])
        wrinkles = generate_wrinkle_maps(rng)
        return samples.build_table([row for index in identities for row in self._sample_identity(index, wrinkles, rng)])

    def _sample_identity(
        self, identity_index: int, wrinkles: dict[str, Array], rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        subject_index, parameters = self._dataset.sample_identity(wrinkles, rng)
        frontal_pose = Pose(*rng.normal(0, [5, 5, 2]))
        neutral = self._renderer.render(parameters, {}, frontal_pose, rng, scene_seed=identity_index)
        neutral_landmarks = _find_landmarks(neutral)
        for render_index in range(_RENDERS_PER_IDENTITY):
            is_transferred = render_index < _TRANSFERS_PER_IDENTITY
            spread = np.array([17, 12, 4]) * (2 if rng.random() < 0.3 else 1)
            pose = Pose(*np.clip(rng.normal(0, spread), [-75, -48, -20], [75, 48, 20]))
            pose = frontal_pose if is_transferred else pose
            speaking = rng.random() < 0.2
            intensities, emotions = self._sample_expression(rng, speaking)
            smile_subject = self._dataset.sample_smile_subject(subject_index, intensities, rng)
            renderer = self._renderer
            if rng.random() < _ONE_SIDED_SHARE:
                au = str(rng.choice(SIDED_AUS, p=[0.25, 0.35, 0.25, 0.15]))
                intensities, emotions = {au: rng.uniform(3.5 if au == "AU45" else 2, 5)}, np.full(len(EMOTIONS), np.nan)
                renderer, smile_subject = self._one_sided_renderer, None
            render = renderer.render(
                parameters,
                intensities,
                pose,
                rng,
                smile_subject=smile_subject,
                speaking=speaking,
                scene_seed=identity_index if is_transferred else None,
            )
            labels = {
                "levels": [render.intensities.get(au, 0.0) for au in AUS],
                "side_levels": render.side_intensities,
                "emotions": emotions,
                "landmark_weight": _MESH_LANDMARK_WEIGHT,
            }
            if (landmarks := _find_landmarks(render)) is not None:
                transform = samples.compute_face_transform(landmarks, self._mean_shape)
                yield labels | {
                    "image": _crop_render(render, transform),
                    "source": Source.RENDER,
                    "identity": get_identity(Source.RENDER, identity_index),
                    "landmarks": samples.to_face_units(landmarks, transform),
                    "pose": pose[:2],
                    "gaze": render.gaze,
                }
            if is_transferred and neutral_landmarks is not None:
                yield from (labels | row for row in self._transfer_render(render, neutral, neutral_landmarks, rng))

    def _sample_expression(self, rng: np.random.Generator, speaking: bool) -> tuple[dict[str, float], Array]:
        """AU intensities, and the distribution over EMOTIONS: NaN unless they are a published pattern or no emotion."""
        is_neutral = np.equal(EMOTIONS, "neutral")
        shares = [*_EMOTION_SHARES.values()]
        emotion = str(rng.choice([*_EMOTION_SHARES, ""], p=[*shares, 1 - sum(shares)]))
        if not emotion:
            intensities = sample_intensities(rng, speaking=speaking)
            is_unemotional = all(au in _UNEMOTIONAL_AUS or level < 1 for au, level in intensities.items())
            return intensities, is_neutral if is_unemotional else np.full(len(EMOTIONS), np.nan)
        publication = self._patterns[emotion][rng.integers(len(self._patterns[emotion]))]
        strength = rng.uniform(1.8, 4.8)
        pattern = sorted(publication[rng.integers(len(publication))])
        if rng.random() < _OUTBURST_SHARE and emotion in _OUTBURST_AUS:
            pattern = [au for au in pattern if au not in ("AU05", "AU17", "AU23", "AU24") or emotion == "fear"]
            pattern += _OUTBURST_AUS[emotion]
        intensities = {au: float(np.clip(rng.normal(strength, 0.6), 0.5, 5)) for au in pattern}
        if speaking:
            intensities["AU26"] = rng.uniform(0, 2.5)
        share = np.interp(strength, [1.8, 3], [0.6, 1])
        return intensities, share * np.equal(EMOTIONS, emotion) + (1 - share) * is_neutral

    def _transfer_render(
        self, render: Render, neutral: Render, neutral_landmarks: Array, rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        """The exact displacement of the 68 model landmarks is interpolated to the mesh, on two recipients."""
        transform = samples.compute_face_transform(neutral_landmarks, self._mean_shape)
        resting = samples.to_face_units(neutral_landmarks, transform)
        sparse = (render.landmarks - neutral.landmarks) @ np.linalg.inv(transform[:, :2]).T
        distances = np.linalg.norm(resting[:, None, :2] - resting[landmark_indices.IBUG68, :2], axis=2)
        weights = (distances + 0.003) ** -3
        displacement = weights @ sparse / weights.sum(1, keepdims=True)
        displacement[landmark_indices.IBUG68] = sparse
        displacement = np.pad(displacement, ((0, 0), (0, 1)))
        expressive = FaceCrop(_crop_render(render, transform), (resting + displacement)[CONTROL_POINTS])
        reference = FaceCrop(_crop_render(neutral, transform), resting[CONTROL_POINTS])
        for recipient in rng.integers(len(self._recipients["image"]), size=2).tolist():
            landmarks = self._recipients["landmarks"][recipient] + displacement
            face = get_face_crop(self._recipients, recipient)
            yield get_recipient_labels(self._recipients, recipient) | {
                "image": transfer_expression(expressive, reference, face, landmarks[CONTROL_POINTS]),
                "source": Source.RENDER_TRANSFER,
                "landmarks": landmarks,
            }


def _to_image(render: Render) -> Image:
    return Image.from_planes(cv2.convertScaleAbs(render.image.clip(0)))


def _crop_render(render: Render, face_transform: Array) -> Array:
    return samples.crop_face(_to_image(render), face_transform)


def _find_landmarks(render: Render) -> Array | None:
    x, y = (render.landmarks[17:].mean(0) + SIZE / 2) / 2
    mesh = fit_mesh(_to_image(render), CENTRAL_REGION._replace(x=x, y=y))
    return mesh.landmarks if mesh else None
