"""Random identities blended from real subjects, with facial hair, fringes and glasses."""

from dataclasses import dataclass

import cv2
import numpy as np

from mien.core.arrays import Array
from mienctl.synthesis.camera import sample_smooth_noise
from mienctl.synthesis.morphable_model import PIXELS_PER_CM, TEXTURE_SIZE, MorphableModel, Part
from mienctl.synthesis.subjects import SyntheticSubject

_Y, _X = (np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE].astype(np.float32) - TEXTURE_SIZE / 2) / PIXELS_PER_CM
_Y, _X = -_Y, np.abs(_X)
_BROWS = np.exp(-(((_X - 3.4) / 2.5) ** 4) - ((_Y - 5.8) / 0.9) ** 4)
_LIDS = np.exp(-(((_X - 3.3) / 1.6) ** 4) - ((_Y - 3.8) / 0.8) ** 2)
_LIPS = np.exp(-(((_X / 2.5) ** 2 + ((_Y + 3.5) / 1.0) ** 2) ** 3))
_CHEEKS = np.s_[170:215, 120:264]
_NEUTRAL_SHAPE_DISTRIBUTIONS = {
    "highBrows": (0.1, 0.22),
    "knit": (0, 0.2),
    "eyeWide": (0, 0.15),
    "eyeSquint": (0, 0.2),
    "thin": (-0.1, 0.22),
    "mouthFrown": (0, 0.1),
    "mouthStretch": (0, 0.08),
}
"""Mean and standard deviation of blendshape weights in a neutral face. They add no wrinkles."""


@dataclass(frozen=True)
class RenderParameters:
    vertices: Array
    skin: Array
    eyes: Array
    wrinkles: dict[str, Array]
    """Log shading (texture, texture) of each AU at intensity E."""
    glasses: list[Array]
    """Polylines (points, 3) in cm; empty without glasses."""


def sample_render_parameters(
    model: MorphableModel,
    source_subjects: list[SyntheticSubject],
    tone_subject: SyntheticSubject,
    wrinkles: dict[str, Array],
    rng: np.random.Generator,
) -> RenderParameters:
    """A spatial blend of source_subjects, weighted toward the first, with the skin colour of tone_subject.

    The blend stops a model from memorising the few dozen real subjects.
    """
    vertices, skin = _blend_subjects(model, source_subjects, tone_subject, rng)
    vertices += np.tensordot(rng.normal(0, 0.45, 30).astype(np.float32), model.identities[:30], 1)
    for name, (mean, standard_deviation) in _NEUTRAL_SHAPE_DISTRIBUTIONS.items():
        vertices += model.shapes[name] * np.float32(rng.normal(mean, standard_deviation))
    vertices[np.isin(model.parts, (Part.TEETH, Part.GUMS)), 1] -= rng.uniform(0.05, 0.45)
    smooth = cv2.GaussianBlur(skin, (0, 0), 2)
    skin = smooth + (skin - smooth) * np.float32(rng.uniform(0.5, 1.4))
    if rng.random() < 0.35:  # thin, short or fair brows
        brow_mask = _BROWS * np.clip(rng.uniform(0.2, 0.8) + 0.25 * sample_smooth_noise(rng, 16, TEXTURE_SIZE), 0, 1)
        skin += np.maximum(np.roll(smooth, 22, axis=0) - skin, 0) * brow_mask[..., None]

    wrinkle_depth = rng.uniform(0.15, 1.5)
    wrinkle_maps = {
        au: maps[rng.integers(len(maps))] * np.float32(wrinkle_depth * rng.uniform(0.6, 1.3))
        for au, maps in wrinkles.items()
    }
    wrinkle_maps["AU04"] *= np.float32(max(1, 0.9 / wrinkle_depth))  # AU04 wrinkles appear at every age
    shading = sample_smooth_noise(rng, 24, TEXTURE_SIZE) * rng.uniform(0, 0.04)
    if rng.random() < 0.3:  # permanent wrinkles of older faces
        for au in ("AU01", "AU02", "AU04", "AU06", "AU07", "AU12", "AU15"):
            shading += wrinkle_maps[au] * rng.uniform(0, 0.35)
    shading += _BROWS * rng.normal(-0.02, 0.08) - _LIDS * rng.normal(0.04, 0.1) + _LIPS * rng.normal(0, 0.12)
    skin *= np.exp(shading)[..., None]
    hair_brightness = rng.uniform(15, 60) if rng.random() < 0.75 else rng.uniform(60, 190)
    for probability, sample_mask in ((0.15, _sample_beard_mask), (0.25, _sample_fringe_mask)):
        if rng.random() < probability:
            alpha = sample_mask(rng)[..., None]
            skin += (np.array([0.8, 0.9, 1.0], np.float32) * hair_brightness - skin) * alpha
    glasses = _sample_glasses(vertices[model.landmarks], rng) if rng.random() < 0.2 else []
    return RenderParameters(
        vertices, skin.astype(np.float32), source_subjects[0].eyes.astype(np.float32), wrinkle_maps, glasses
    )


def _blend_subjects(
    model: MorphableModel,
    source_subjects: list[SyntheticSubject],
    tone_subject: SyntheticSubject,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    def match_skin_tone(subject: SyntheticSubject) -> Array:
        return np.asarray(
            subject.skin
            * (tone_subject.skin[_CHEEKS].mean((0, 1)) / subject.skin[_CHEEKS].mean((0, 1))).astype(np.float32)
        )

    def sample_symmetric_noise(cell_count: int) -> Array:
        noise = sample_smooth_noise(rng, cell_count, TEXTURE_SIZE)
        return np.asarray((noise + noise[:, ::-1]) * np.float32(0.7))

    first, *others = source_subjects
    vertices, skin = first.vertices.copy(), match_skin_tone(first)
    columns, rows = model.uv.clip(0, TEXTURE_SIZE - 1).astype(int).T
    for other in others:
        vertices += (other.vertices - vertices) * np.clip(
            0.25 + 0.4 * sample_symmetric_noise(5)[rows, columns, None], -0.4, 1
        )
        skin += (match_skin_tone(other) - skin) * np.clip(0.1 + 0.9 * sample_symmetric_noise(8), 0, 1)[..., None]
    return vertices, skin


def _sample_beard_mask(rng: np.random.Generator) -> Array:
    below = np.clip((-1.4 - 0.5 * np.minimum(_X, 2.5) ** 2 / 2.5 + 0.6 * np.maximum(_X - 3.5, 0) - _Y) * 2, 0, 1)
    lips = np.clip(((_X / 2.6) ** 2 + ((_Y + 3.5) / 1.15) ** 2 - 0.8) * 2.5, 0, 1)
    extent = np.clip(rng.choice([3.4, 12]) - _X, 0, 1) * np.clip(_Y + rng.choice([4.0, 9.5, 9.5]), 0, 1)
    return np.asarray(
        np.clip(
            below * lips * extent * (rng.uniform(0.3, 0.9) + 0.2 * sample_smooth_noise(rng, 200, TEXTURE_SIZE)), 0, 1
        )
    )


def _sample_fringe_mask(rng: np.random.Generator) -> Array:
    """Opacity (texture, texture) of hair or a scarf over the forehead."""
    strands = sample_smooth_noise(rng, 60, TEXTURE_SIZE)[0] * rng.uniform(0, 0.6)
    edge = (
        rng.uniform(6.3, 9.5)
        + strands
        + np.linspace(-1, 1, TEXTURE_SIZE) * rng.normal(0, 2)
        - (_X / rng.uniform(3.5, 9)) ** 2
    )
    return np.asarray(np.clip((_Y - edge) * 2.5, 0, 0.95), np.float32)


def _sample_glasses(landmarks: Array, rng: np.random.Generator) -> list[Array]:
    angles = np.linspace(0, 2 * np.pi, 25)
    rim = np.c_[np.cos(angles), np.sin(angles)]
    rim = np.sign(rim) * np.abs(rim) ** rng.uniform(0.4, 1) * [rng.uniform(2.2, 2.7), rng.uniform(1.3, 2.2)]
    centre = landmarks[42:48].mean(0) + np.array([0.15, rng.uniform(-0.7, 0.1), 1.9])
    lens = np.c_[rim, -0.15 * rim[:, 0]] + centre
    left_polylines = [
        lens,
        np.array([lens[11], lens[11] * [0, 1, 1]]),
        np.array([lens[1], landmarks[16] + [0.3, 0.3, 0]]),
    ]
    return left_polylines + [line * [-1, 1, 1] for line in left_polylines]
